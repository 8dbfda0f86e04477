// `foldback/core`: the core, and the two exports of leaf packages that were released under this path.

export { classifyOverflow, type Overflow } from '#dialects'
export { ToolRules } from '#effects'
export * from '../../core/src/public.js'
