export { type AiSdkBody, aiSdk } from './codec.js'
export { AiSdkLlm } from './llm.js'
