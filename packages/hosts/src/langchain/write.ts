import {
  AIMessage,
  type BaseMessage,
  ChatMessage,
  HumanMessage,
  type MessageContent,
  SystemMessage,
  ToolMessage,
} from '@langchain/core/messages'
import {
  type Block,
  type Conversation,
  type Fields,
  type MediaBlock,
  type Message,
  parseJson,
  type ToolCall,
  toolCalls,
} from '#core'
import { asFields, copy, defined, hintsOf, sentOf, text } from '#formats'
import { ARGUMENT_KEYS, withPayload } from './read.js'

function writeMedia(block: MediaBlock): Fields {
  const { mediaType, data, url = `data:${mediaType};base64,${data}` } = block
  const { type = mediaType.startsWith('image/') ? 'image' : 'file', detail, part, path, ...rest } = copy(sentOf(block))
  if (Array.isArray(path)) {
    const isInline = path.reduce((holder, key) => asFields(holder)[key], part) !== ''
    return withPayload(asFields(part), path, isInline ? url : (data ?? url))
  }
  // This is the one spelling of a picture that every integration takes.
  if (String(type).startsWith('image')) return { ...rest, type: 'image_url', image_url: defined({ url, detail }) }
  return defined({ ...rest, type, mimeType: mediaType || undefined, ...(data === undefined ? { url } : { data }) })
}

/** The provider's own record of a call, if the message had one among its parts. */
function writeCallPart(call: ToolCall): Fields[] {
  const part = copy(asFields(sentOf(call).part))
  const key = ARGUMENT_KEYS.find((name) => name in part)
  if (!key) return []
  return [
    {
      ...part,
      id: call.id,
      name: call.name,
      [key]: part[key] === '' ? call.arguments : asFields(parseJson(call.arguments)),
    },
  ]
}

function writePart(block: Block): unknown[] {
  if (block.type === 'tool-call') return writeCallPart(block)
  if (block.type === 'opaque') return [copy(block.value)]
  if (block.type === 'media') return [writeMedia(block)]
  const sent = copy(sentOf(block))
  if (block.type === 'text') return [{ ...sent, type: 'text', text: block.text }]
  const key = ['thinking', 'reasoning'].find((name) => sent[name] === '')
  return [{ ...sent, ...(key && { [key]: block.text }) }]
}

function writeContent(blocks: readonly Block[]): MessageContent {
  const [first, ...others] = blocks.filter((block) => block.type !== 'tool-call' || sentOf(block).part)
  if (!first) return ''
  return first.type === 'text' && !first.native && others.length === 0
    ? first.text
    : (blocks.flatMap(writePart) as MessageContent)
}

function writeMessage(message: Message, toolNames: Map<string, string>): BaseMessage {
  const { type, role, ...sent } = copy(sentOf(message))
  const fields = { ...sent, content: writeContent(message.blocks) }
  if (type === 'system') return new SystemMessage(fields)
  if (typeof role === 'string') return new ChatMessage({ ...fields, role })
  if (message.role === 'user') return new HumanMessage(fields)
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
  const tool_calls = calls.map((call) => ({
    ...copy(asFields(sentOf(call).call)),
    type: 'tool_call' as const,
    id: call.id,
    name: call.name,
    args: asFields(parseJson(call.arguments)),
  }))
  const response_metadata = { ...asFields(sent.response_metadata), ...copy(hintsOf(message).keys) }
  return new AIMessage({ ...fields, response_metadata, tool_calls })
}

export function write({ header: { system = [] }, messages }: Conversation): Fields {
  const prompt = typeof system === 'string' ? [text(system)] : system
  const toolNames = new Map<string, string>()
  const opening = prompt.length > 0 ? [new SystemMessage({ content: writeContent(prompt) })] : []
  return { messages: [...opening, ...messages.map((message) => writeMessage(message, toolNames))] }
}
