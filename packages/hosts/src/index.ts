// All that the other packages may use, as `#hosts`. Importing it loads no SDK. Users import `foldback/hosts/<name>`.
export { AiSdkLlm } from './ai/llm.js'
export { AnthropicLlm } from './anthropic/llm.js'
export { OpenAILlm } from './openai/llm.js'
export type { SessionOptions } from './options.js'
export { runTool, writeResult } from './own-tools.js'
export { type HostCall, Relay } from './relay.js'
