// All that the other packages may use, as `#hosts`. Importing it loads no SDK. Users import `foldback/hosts/<name>`.
export { AiSdkLlm } from './ai/llm.js'
export { AnthropicLlm } from './anthropic/llm.js'
export { CHAT, type Endpoint, MESSAGES, RESPONSES, type RelayedBody, relayBody } from './endpoints.js'
export { defineLlm } from './llm.js'
export { OpenAILlm } from './openai/llm.js'
export type { SessionOptions } from './options.js'
export { runTool, writeResult } from './own-tools.js'
export { type Attempt, type HostCall, Relay, type RelayContext, tryReading } from './relay.js'
