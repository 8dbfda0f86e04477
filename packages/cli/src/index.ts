// What the benchmarks share with `foldback simulate`, as `#cli`.
export type { ChatMessage } from './simulate/chat-text.js'
export * from './simulate/needs.js'
export * from './simulate/play.js'
export { percent } from './simulate/score-report.js'
export * from './simulate/scorer.js'
export * from './simulate/script.js'
export * from './simulate/stand-in.js'
export * from './simulate/uncompacted.js'
