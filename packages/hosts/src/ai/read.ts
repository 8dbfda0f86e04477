import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Conversation,
  type Fields,
  isFields,
  type MediaBlock,
  type Message,
  type TextBlock,
  type ToolResult,
  type ToolSpec,
} from '#core'
import {
  asCount,
  asFields,
  asList,
  asText,
  badInput,
  byAuthor,
  copy,
  defined,
  keeping,
  type MarkItem,
  mapObjects,
  opaque,
  readItems,
  text,
  unknownItem,
  unlessEmpty,
  withHints,
} from '#formats'
import { isOtherFile, untagged, V3_RESULT_FILE } from './v4.js'

export const FORMAT = 'ai-sdk'
const KNOWN_OUTPUT = /^(?:(?:error-)?(?:text|json)|content)$/

function readFile({ type: _, data, mediaType, ...rest }: Fields): MediaBlock {
  const base64 = data instanceof Uint8Array ? Buffer.from(data).toString('base64') : String(data)
  const source = data instanceof URL ? { url: data.href } : { data: base64 }
  return { type: 'media', mediaType: String(mediaType), ...source, ...keeping(FORMAT, rest) }
}

function readPart(given: Fields): ContentBlock {
  const part = untagged(given)
  const { type, text: said, ...rest } = part
  if (type === 'file' && !isOtherFile(part)) return readFile(part)
  // A blank text is left out of a request, but Gemini hangs its signatures on one.
  const isText = type === 'text' && typeof said === 'string' && (said.trim() !== '' || !part.providerOptions)
  return isText ? { ...text(said), ...keeping(FORMAT, rest) } : opaque(FORMAT, part)
}

/** A tool that the provider runs has its call and its result in the reply. They wait for nothing, and stay opaque. */
export function readReplyPart(part: Fields): Block {
  const { type, text: thought, toolCallId, toolName, input, ...rest } = part
  if (type === 'reasoning') return { type, text: String(thought), native: { format: FORMAT }, ...keeping(FORMAT, rest) }
  if (type !== 'tool-call' || rest.providerExecuted) return readPart(part)
  const call = { type, id: String(toolCallId), name: String(toolName) } as const
  if (typeof input === 'string') return { ...call, arguments: input, ...keeping(FORMAT, { ...rest, input: 'text' }) }
  return { ...call, arguments: JSON.stringify(input) ?? '{}', ...keeping(FORMAT, rest) }
}

function readOutputPart(part: Fields): ContentBlock {
  const { type, data, url, mediaType, ...rest } = part
  if (!V3_RESULT_FILE.test(String(type))) return readPart(part)
  const kind = asText(mediaType) ?? (type === 'image-url' ? 'image/*' : '')
  return defined({
    type: 'media',
    mediaType: kind,
    data: asText(data),
    url: asText(url),
    ...keeping(FORMAT, { type, ...rest }),
  })
}

function outputBlocks(output: Fields): ContentBlock[] {
  const { type, value } = output
  if (type === 'text' || type === 'error-text') return [text(String(value))]
  if (type === 'json' || type === 'error-json') return [text(JSON.stringify(value ?? null))]
  return type === 'content' ? mapObjects(value, 'part', readOutputPart) : [opaque(FORMAT, output)]
}

/** `message` holds the other fields of the tool message that this result ends. */
function readResult(
  { type: _, toolCallId, toolName: __, output, ...rest }: Fields,
  { providerOptions: message, ...others }: Fields,
): ToolResult {
  const { type, providerOptions, value: ___, ...ofOutput } = asFields(output)
  const blocks = outputBlocks(asFields(output))
  const isRead = KNOWN_OUTPUT.test(String(type))
  const form = isRead ? /json|content/.exec(String(type))?.[0] : 'opaque'
  return defined({
    role: 'tool',
    source: 'harness',
    callId: String(toolCallId),
    isError: /^error|denied$/.test(String(type)) || undefined,
    blocks,
    ...keeping(FORMAT, {
      ...rest,
      form,
      output: providerOptions,
      message,
      ofOutput: isRead ? unlessEmpty(ofOutput) : undefined,
      ofMessage: unlessEmpty(others),
    }),
  })
}

/** Any part but a result, such as an approval, answers the reply before it too. */
function readToolMessage({ role, content, ...fields }: Fields): Message[] {
  const last = asList(content).at(-1)
  return mapObjects(content, 'part', (part): Message => {
    const own = part === last ? fields : {}
    if (part.type === 'tool-result') return readResult(part, own)
    const message: Message = {
      role: 'user',
      source: 'harness',
      blocks: [opaque(FORMAT, part)],
      ...keeping(FORMAT, { role, ...own }),
    }
    return withHints(FORMAT, message, { attached: true })
  })
}

function readUser({ role: _, content, ...fields }: Fields): Message[] {
  const [first, ...rest] = byAuthor(FORMAT, mapObjects(content, 'part', readPart))
  const { native } = keeping(FORMAT, fields)
  if (!native) return [first, ...rest]
  // The options are of the whole message, so it is not divided by author.
  const isHuman = [first, ...rest].some(({ source }) => source === 'human')
  return [
    { role: 'user', source: isHuman ? 'human' : 'harness', blocks: mapObjects(content, 'part', readPart), native },
  ]
}

function readAssistant({ role: _, content, ...fields }: Fields): AssistantMessage {
  const blocks = mapObjects(content, 'part', readReplyPart)
  return { role: 'assistant', source: 'model', blocks, ...keeping(FORMAT, fields) }
}

function readTool({ type, name, description, inputSchema, ...rest }: Fields): ToolSpec {
  return defined({
    name: String(name),
    description: asText(description),
    parameters: isFields(inputSchema) ? copy(inputSchema) : undefined,
    ...keeping(FORMAT, { type: type === 'function' ? undefined : type, ...rest }),
  })
}

export function read({ prompt, tools, maxOutputTokens }: Fields, mark: MarkItem): Conversation {
  const system: TextBlock[] = []
  const messages = readItems(prompt, 'message', mark, (wire, messages) => {
    const { role, content, ...fields } = wire
    if (role === 'user') messages.push(...readUser(wire))
    else if (role === 'assistant') messages.push(readAssistant(wire))
    else if (role === 'tool') messages.push(...readToolMessage(wire))
    else if (typeof role !== 'string') throw badInput(`its role must be text, not ${JSON.stringify(role)}`)
    else if (role !== 'system') messages.push(unknownItem(FORMAT, wire))
    else if (messages.length === 0) system.push({ ...text(String(content)), ...keeping(FORMAT, fields) })
    else {
      const blocks = [text(String(content))]
      messages.push({ role: 'user', source: 'harness', blocks, ...keeping(FORMAT, { role, ...fields }) })
    }
  })
  const header = {
    system: system.length > 0 ? system : undefined,
    tools: tools === undefined ? undefined : mapObjects(tools, 'tool', readTool),
    maxOutputTokens: asCount(maxOutputTokens) || undefined,
  }
  return { header: defined(header), messages }
}
