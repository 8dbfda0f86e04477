export { AnthropicLlm } from './llm.js'
