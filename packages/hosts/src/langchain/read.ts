import { AIMessage, type BaseMessage, coerceMessageLikeToMessage, ToolMessage } from '@langchain/core/messages'
import type {
  AssistantMessage,
  Block,
  ContentBlock,
  Conversation,
  Fields,
  Message,
  Native,
  TextBlock,
  ToolSpec,
} from '#core'
import { asFields, asText, byAuthor, copy, defined, type MarkItem, mapObjects, opaque, text } from '#formats'

export const FORMAT = 'langchain'
/** Providers' own records of a call. Each integration writes them again from `tool_calls`. */
const CALL_PART = /^(?:tool_use|tool_call(?:_chunk)?|invalid_tool_call|function_call|functionCall|input_json_delta)$/
const REASONING_PART = /^(?:thinking|redacted_thinking|reasoning(?:_content)?)$/
const DATA_URL = /^data:([^;,]+);base64,/

function keeping(fields: Fields): { native?: Native } {
  const sent = copy(fields)
  return Object.keys(sent).length > 0 ? { native: { format: FORMAT, sent } } : {}
}

function unlessEmpty(fields: Fields): Fields | undefined {
  return Object.keys(defined(fields)).length > 0 ? fields : undefined
}

/** Every spelling of a picture or file becomes media, so that it is counted as one. It goes back in the standard one. */
function readMedia({ type, data, url, mimeType, mime_type, source_type: _, image_url, source, ...rest }: Fields) {
  const origin = asFields(source)
  const address = asText(url ?? origin.url ?? asFields(image_url).url ?? image_url)
  const [prefix, inlineType] = DATA_URL.exec(address ?? '') ?? []
  const bytes = data instanceof Uint8Array ? Buffer.from(data).toString('base64') : asText(data ?? origin.data)
  const base64 = prefix ? address?.slice(prefix.length) : bytes
  if (base64 === undefined && address === undefined) return undefined
  const named = inlineType ?? asText(mimeType ?? mime_type ?? origin.media_type)
  const place = base64 === undefined ? { url: address } : { data: base64 }
  const detail = asFields(image_url).detail
  return {
    type: 'media',
    mediaType: named ?? (String(type).startsWith('image') ? 'image/*' : ''),
    ...place,
    ...keeping({ ...rest, type, detail }),
  } as const
}

function readPart(part: Fields): ContentBlock {
  const { type, text: said, index: _, ...rest } = part
  if (type === 'text' && typeof said === 'string') return { ...text(said), ...keeping(rest) }
  const isMedia = /^(?:image|image_url|audio|video|file)$/.test(String(type)) && part.source_type !== 'text'
  return (isMedia ? readMedia(part) : undefined) ?? opaque(FORMAT, part)
}

function readReplyPart(part: Fields): Block[] {
  if (CALL_PART.test(String(part.type))) return []
  if (!REASONING_PART.test(String(part.type))) return [readPart(part)]
  const key = ['thinking', 'reasoning'].find((name) => typeof part[name] === 'string')
  return [{ type: 'reasoning', text: key ? String(part[key]) : '', ...keeping({ ...part, ...(key && { [key]: '' }) }) }]
}

function partsIn({ content }: BaseMessage): Fields[] {
  const parts = typeof content === 'string' ? [content].filter(Boolean) : content
  return parts.map((part) => (typeof part === 'string' ? { type: 'text', text: part } : part))
}

/** Of its metadata, only what tells an integration how to send the message again is kept. */
export function readReply(message: AIMessage): AssistantMessage {
  const { tool_calls: _, function_call: __, __raw_response: ___, ...kwargs } = message.additional_kwargs
  const { model_provider, output_version } = message.response_metadata
  const calls = (message.tool_calls ?? []).map(
    ({ id = '', name, args }): Block => ({ type: 'tool-call', id, name, arguments: JSON.stringify(args ?? {}) }),
  )
  return {
    role: 'assistant',
    source: 'model',
    blocks: [...partsIn(message).flatMap(readReplyPart), ...calls],
    ...keeping({
      // OpenAI's Responses pairs reasoning with the id of its message.
      id: kwargs.reasoning ? message.id : undefined,
      additional_kwargs: unlessEmpty(kwargs),
      response_metadata: unlessEmpty({ model_provider, output_version }),
    }),
  }
}

function readMessage(message: BaseMessage): Message[] {
  if (AIMessage.isInstance(message)) return [readReply(message)]
  const blocks = partsIn(message).map(readPart)
  const additional_kwargs = unlessEmpty(message.additional_kwargs)
  if (ToolMessage.isInstance(message)) {
    const failure = message.status === 'error' && { isError: true }
    const { tool_call_id: callId } = message
    return [{ role: 'tool', source: 'harness', callId, ...failure, blocks, ...keeping({ additional_kwargs }) }]
  }
  const own = { name: message.name, additional_kwargs }
  if (message.type === 'system')
    return [{ role: 'user', source: 'harness', blocks, ...keeping({ ...own, type: 'system' }) }]
  return byAuthor(FORMAT, blocks).map((author) => ({ ...author, ...keeping(own) }))
}

/** Tools come in OpenAI's form, into which LangChain converts any. A provider's built-in one has only a type. */
function readTool(wire: Fields): ToolSpec {
  const { name, description, parameters } = asFields(wire.function)
  if (typeof name !== 'string') return { name: String(wire.name ?? wire.type) }
  const native =
    (wire.defer_loading ?? asFields(wire.extras).defer_loading)
      ? { format: FORMAT, sent: { defer_loading: true } }
      : undefined
  return defined({ name, description: asText(description), parameters: copy(asFields(parameters)), native })
}

export function read(body: Fields, mark: MarkItem): Conversation {
  const given = mapObjects(body.messages, 'message', (wire) => coerceMessageLikeToMessage(wire as never))
  const others = given.findIndex(({ type }) => type !== 'system')
  const opening = given.splice(0, others < 0 ? given.length : others)
  const system = opening.flatMap((message) =>
    partsIn(message)
      .map(readPart)
      .filter((block): block is TextBlock => block.type === 'text'),
  )
  const tools = body.tools === undefined ? undefined : mapObjects(body.tools, 'tool', readTool)
  return {
    header: defined({ system: system.length > 0 ? system : undefined, tools }),
    messages: given.flatMap((message, index) => {
      const messages = readMessage(message)
      mark(opening.length + index, messages)
      return messages
    }),
  }
}
