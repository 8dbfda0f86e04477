import { AIMessage, type BaseMessage, HumanMessage, RemoveMessage, ToolMessage } from '@langchain/core/messages'
import { summarizationMiddleware } from 'langchain'
import {
  type Agent,
  type ChatMessage,
  isFields,
  type Message,
  parseJson,
  type Setup,
  systemOf,
  textOf,
  toolCalls,
} from '../compare/agent.js'

const KEEP = 0.16

function fromOurs(message: Message): BaseMessage {
  const content = textOf(message)
  if (message.role === 'user') return new HumanMessage(content)
  if (message.role === 'tool') return new ToolMessage({ content, tool_call_id: message.callId })
  const calls = toolCalls(message).map(({ id, name, arguments: input }) => {
    const parsed = parseJson(input)
    return { id, name, args: isFields(parsed) ? parsed : { input } }
  })
  return new AIMessage({ content, tool_calls: calls })
}

function toChat(message: BaseMessage): ChatMessage {
  const content = message.text
  if (ToolMessage.isInstance(message)) return { role: 'tool', tool_call_id: message.tool_call_id, content }
  if (!AIMessage.isInstance(message)) return { role: 'user', content }
  const calls = (message.tool_calls ?? []).map(({ id = '', name, args }) => ({
    id,
    type: 'function' as const,
    function: { name, arguments: JSON.stringify(args) },
  }))
  return { role: 'assistant', content, tool_calls: calls }
}

/** LangChain's middleware, called as its agent calls it before each request. */
export function langchain({ header, window, threshold = 0.8, summarize }: Setup): Agent<BaseMessage[]> {
  const model = {
    profile: { maxInputTokens: window },
    invoke: async (prompt: string) => ({ content: summarize([{ role: 'user', content: prompt }]) }),
  }
  const { beforeModel } = summarizationMiddleware({ model, trigger: { fraction: threshold }, keep: { fraction: KEEP } })
  const system = systemOf(header)
  const written = new WeakMap<BaseMessage, ChatMessage>()
  let messages: BaseMessage[] = []
  return {
    inChatForm: (request) => [
      ...system,
      ...request.map((message) => written.get(message) ?? written.set(message, toChat(message)).get(message)),
    ],
    async step({ arrived, reply }) {
      const before = [...messages, ...arrived.map(fromOurs)]
      const update = await beforeModel({ messages: before }, { context: {} })
      const request = update?.messages.filter((message) => !RemoveMessage.isInstance(message)) ?? before
      messages = [...request, fromOurs(reply)]
      return request
    },
  }
}
