export type { SessionOptions } from '../options.js'
export { withFoldback } from './adapter.js'
export { type AiSdkBody, aiSdk } from './codec.js'
export { AiSdkLlm } from './llm.js'
