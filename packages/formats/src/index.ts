// All that the other packages may use, as `#formats`. What users may use is in public.ts.

export { LIMITS } from './files/limits.js'
export * from './public.js'
export { sourceOf } from './voices.js'
