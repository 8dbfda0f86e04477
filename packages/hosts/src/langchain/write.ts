import {
  AIMessage,
  type BaseMessage,
  HumanMessage,
  type MessageContent,
  SystemMessage,
  ToolMessage,
} from '@langchain/core/messages'
import { type Block, type Conversation, type Fields, type MediaBlock, type Message, toolCalls } from '#core'
import { asFields, copy, defined, sentOf, text, tryJson } from '#formats'

function writeMedia(block: MediaBlock): Fields {
  const { mediaType, data, url = `data:${mediaType};base64,${data}` } = block
  const { type = mediaType.startsWith('image/') ? 'image' : 'file', detail, ...rest } = copy(sentOf(block))
  // This is the one spelling of a picture that every integration takes.
  if (String(type).startsWith('image')) return { ...rest, type: 'image_url', image_url: defined({ url, detail }) }
  return defined({ ...rest, type, mimeType: mediaType || undefined, ...(data === undefined ? { url } : { data }) })
}

function writePart(block: Block): unknown[] {
  if (block.type === 'tool-call') return []
  if (block.type === 'opaque') return [copy(block.value)]
  if (block.type === 'media') return [writeMedia(block)]
  const sent = copy(sentOf(block))
  if (block.type === 'text') return [{ ...sent, type: 'text', text: block.text }]
  const key = ['thinking', 'reasoning'].find((name) => sent[name] === '')
  return [{ ...sent, ...(key && { [key]: block.text }) }]
}

function writeContent(blocks: readonly Block[]): MessageContent {
  const [first, ...others] = blocks.filter(({ type }) => type !== 'tool-call')
  if (!first) return ''
  return first.type === 'text' && !first.native && others.length === 0
    ? first.text
    : (blocks.flatMap(writePart) as MessageContent)
}

function writeMessage(message: Message, toolNames: Map<string, string>): BaseMessage {
  const { type, ...sent } = copy(sentOf(message))
  const fields = { ...sent, content: writeContent(message.blocks) }
  if (message.role === 'user') return type === 'system' ? new SystemMessage(fields) : new HumanMessage(fields)
  if (message.role === 'tool') {
    const { callId, isError } = message
    return new ToolMessage({
      ...fields,
      tool_call_id: callId,
      name: toolNames.get(callId),
      status: isError ? 'error' : 'success',
    })
  }
  const calls = toolCalls(message)
  for (const { id, name } of calls) toolNames.set(id, name)
  const tool_calls = calls.map(({ id, name, arguments: json }) => ({
    type: 'tool_call' as const,
    id,
    name,
    args: asFields(tryJson(json)),
  }))
  return new AIMessage({ ...fields, tool_calls })
}

export function write({ header: { system = [] }, messages }: Conversation): Fields {
  const prompt = typeof system === 'string' ? [text(system)] : system
  const toolNames = new Map<string, string>()
  const opening = prompt.length > 0 ? [new SystemMessage({ content: writeContent(prompt) })] : []
  return { messages: [...opening, ...messages.map((message) => writeMessage(message, toolNames))] }
}
