export { OpenAILlm } from './llm.js'
