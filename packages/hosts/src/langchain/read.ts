import {
  AIMessage,
  type BaseMessage,
  ChatMessage,
  coerceMessageLikeToMessage,
  ToolMessage,
} from '@langchain/core/messages'
import type {
  AssistantMessage,
  Block,
  ContentBlock,
  Conversation,
  Fields,
  MediaBlock,
  Message,
  TextBlock,
  ToolCall,
  ToolSpec,
} from '#core'
import {
  asFields,
  asText,
  byAuthor,
  copy,
  defined,
  keeping,
  type MarkItem,
  mapObjects,
  opaque,
  sentOf,
  text,
  unlessEmpty,
  withHints,
} from '#formats'

export const FORMAT = 'langchain'
/** Providers' own records of a call. Where one has the id of a call, it marks that call's place among the parts. */
const CALL_PART = /^(?:tool_use|tool_call(?:_chunk)?|invalid_tool_call|function_call|functionCall|input_json_delta)$/
const REASONING_PART = /^(?:thinking|redacted_thinking|reasoning(?:_content)?)$/
export const ARGUMENT_KEYS = ['input', 'args', 'arguments']
const DATA_URL = /^data:([^;,]+);base64,/

/** Where the spellings of a picture or file hold its bytes or its address. */
const PAYLOADS = [['data'], ['url'], ['image_url'], ['image_url', 'url'], ['source', 'data'], ['source', 'url']]

/** The part with `value` at a path of `PAYLOADS`. */
export function withPayload(part: Fields, [key = '', inner]: readonly string[], value: string): Fields {
  return { ...part, [key]: inner ? { ...asFields(part[key]), [inner]: value } : value }
}

/** Every spelling of a picture or file becomes media, so that it is counted as one. It goes back in its own spelling. */
function readMedia(part: Fields): MediaBlock | undefined {
  for (const path of PAYLOADS) {
    const payload = path.reduce((holder: unknown, key) => asFields(holder)[key], part)
    const value = payload instanceof Uint8Array ? Buffer.from(payload).toString('base64') : asText(payload)
    if (value === undefined) continue
    const [prefix = '', inlineType] = DATA_URL.exec(value) ?? []
    const named = inlineType ?? asText(part.mimeType ?? part.mime_type ?? asFields(part.source).media_type)
    return {
      type: 'media',
      mediaType: named ?? (String(part.type).startsWith('image') ? 'image/*' : ''),
      ...(prefix || path.at(-1) === 'data' ? { data: value.slice(prefix.length) } : { url: value }),
      ...keeping(FORMAT, { part: withPayload(part, path, prefix), path }),
    }
  }
  return undefined
}

function readPart(part: Fields): ContentBlock {
  const { type, text: said, index: _, ...rest } = part
  if (type === 'text' && typeof said === 'string') return { ...text(said), ...keeping(FORMAT, rest) }
  const isMedia = /^(?:image|image_url|audio|video|file)$/.test(String(type)) && part.source_type !== 'text'
  return (isMedia ? readMedia(part) : undefined) ?? opaque(FORMAT, part)
}

function readReplyPart(part: Fields): Block[] {
  if (!REASONING_PART.test(String(part.type))) return [readPart(part)]
  const key = ['thinking', 'reasoning'].find((name) => typeof part[name] === 'string')
  return [
    {
      type: 'reasoning',
      text: key ? String(part[key]) : '',
      ...keeping(FORMAT, { ...part, ...(key && { [key]: '' }) }),
    },
  ]
}

function partsIn({ content }: BaseMessage): Fields[] {
  const parts = typeof content === 'string' ? [content].filter(Boolean) : content
  return parts.map((part) => (typeof part === 'string' ? { type: 'text', text: part } : part))
}

/** The blocks of a reply in the order of its parts, since a provider signs the thinking between two calls where it stands. */
function replyBlocks(message: AIMessage): Block[] {
  const calls = (message.tool_calls ?? []).map(
    ({ id = '', name, args, type: _, ...rest }): ToolCall => ({
      type: 'tool-call',
      id,
      name,
      arguments: JSON.stringify(args ?? {}),
      ...keeping(FORMAT, { call: unlessEmpty(rest) }),
    }),
  )
  const parts = partsIn(message).flatMap((part): Block[] => {
    if (!CALL_PART.test(String(part.type))) return readReplyPart(part)
    const call = calls[0]?.id === part.id ? calls.shift() : undefined
    const key = ARGUMENT_KEYS.find((name) => name in part)
    if (!call || !key) return call ? [call] : []
    // The arguments are kept once, in the call. An empty value of their kind holds their place.
    const place = { ...part, [key]: typeof part[key] === 'string' ? '' : {} }
    return [{ ...call, ...keeping(FORMAT, { ...sentOf(call), part: place }) }]
  })
  return [...parts, ...calls]
}

/**
 * Of its metadata, only what tells an integration how to send the message again is kept. OpenAI's `output` repeats the
 * whole reply, and is sent in its place, so it is kept only for as long as the reply is unchanged.
 */
export function readReply(message: AIMessage): AssistantMessage {
  const { tool_calls: _, function_call: __, __raw_response: ___, ...kwargs } = message.additional_kwargs
  const { model_provider, output_version, output } = asFields(message.response_metadata)
  const reply: AssistantMessage = {
    role: 'assistant',
    source: 'model',
    blocks: replyBlocks(message),
    ...keeping(FORMAT, {
      // OpenAI's Responses pairs reasoning with the id of its message.
      id: kwargs.reasoning ? message.id : undefined,
      name: message.name,
      additional_kwargs: unlessEmpty(kwargs),
      response_metadata: unlessEmpty({ model_provider, output_version }),
    }),
  }
  return output ? withHints(FORMAT, reply, { keys: { output: copy(output) } }) : reply
}

function readMessage(message: BaseMessage): Message[] {
  if (AIMessage.isInstance(message)) return [readReply(message)]
  const blocks = partsIn(message).map(readPart)
  const additional_kwargs = unlessEmpty(message.additional_kwargs)
  if (ToolMessage.isInstance(message)) {
    const failure = message.status === 'error' && { isError: true }
    const { tool_call_id: callId } = message
    return [{ role: 'tool', source: 'harness', callId, ...failure, blocks, ...keeping(FORMAT, { additional_kwargs }) }]
  }
  const own = { name: message.name, additional_kwargs }
  const role = ChatMessage.isInstance(message) ? message.role : message.type
  if (role !== 'human' && role !== 'user') {
    const type = message.type === 'system' ? 'system' : undefined
    return [{ role: 'user', source: 'harness', blocks, ...keeping(FORMAT, { ...own, type, role }) }]
  }
  const [first, ...rest] = byAuthor(FORMAT, blocks)
  return [{ ...first, ...keeping(FORMAT, own) }, ...rest]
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
