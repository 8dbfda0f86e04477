export type { SessionOptions } from '../options.js'
export { type OpenAiTools, withFoldback } from './client.js'
export { OpenAILlm } from './llm.js'
