export type { SessionOptions } from '../options.js'
export { type AnthropicTools, withFoldback } from './client.js'
export { AnthropicLlm } from './llm.js'
