import type {
  AssistantMessage,
  Block,
  ContentBlock,
  Conversation,
  MediaBlock,
  Message,
  Native,
  TextBlock,
  ToolResult,
  ToolSpec,
} from '#core'
import { type Fields, isFields } from '#core'
import {
  asCount,
  asFields,
  asList,
  asText,
  badInput,
  byAuthor,
  copy,
  defined,
  type MarkItem,
  mapObjects,
  opaque,
  readItems,
  text,
} from '#formats'
import { isOtherFile, untagged } from './v4.js'

export const FORMAT = 'ai-sdk'

/** Keeps fields that our messages have no place for, such as `providerOptions`, so that they go back to the SDK. */
function keeping(fields: Fields): { native?: Native } {
  const sent = copy(fields)
  return Object.keys(sent).length > 0 ? { native: { format: FORMAT, sent } } : {}
}

function readFile({ type: _, data, mediaType, ...rest }: Fields): MediaBlock {
  const base64 = data instanceof Uint8Array ? Buffer.from(data).toString('base64') : String(data)
  const source = data instanceof URL ? { url: data.href } : { data: base64 }
  return { type: 'media', mediaType: String(mediaType), ...source, ...keeping(rest) }
}

function readPart(given: Fields): ContentBlock {
  const part = untagged(given)
  const { type, text: said, ...rest } = part
  if (type === 'file' && !isOtherFile(part)) return readFile(part)
  // A blank text is left out of a request, but Gemini hangs its signatures on one.
  const isText = type === 'text' && typeof said === 'string' && (said.trim() !== '' || !part.providerOptions)
  return isText ? { ...text(said), ...keeping(rest) } : opaque(FORMAT, part)
}

/** A tool that the provider runs has its call and its result in the reply. They wait for nothing, and stay opaque. */
export function readReplyPart(part: Fields): Block {
  const { type, text: thought, toolCallId, toolName, input, ...rest } = part
  if (type === 'reasoning') return { type, text: String(thought), native: { format: FORMAT }, ...keeping(rest) }
  if (type !== 'tool-call' || rest.providerExecuted) return readPart(part)
  const call = { type, id: String(toolCallId), name: String(toolName) } as const
  if (typeof input === 'string') return { ...call, arguments: input, ...keeping({ ...rest, input: 'text' }) }
  return { ...call, arguments: JSON.stringify(input) ?? '{}', ...keeping(rest) }
}

function readOutputPart(part: Fields): ContentBlock {
  const { type, data, url, mediaType, ...rest } = part
  if (!/^(?:file|image)-(?:data|url)$/.test(String(type))) return readPart(part)
  const kind = asText(mediaType) ?? (type === 'image-url' ? 'image/*' : '')
  return defined({
    type: 'media',
    mediaType: kind,
    data: asText(data),
    url: asText(url),
    ...keeping({ type, ...rest }),
  })
}

function outputBlocks(output: Fields): ContentBlock[] {
  const { type, value } = output
  if (type === 'text' || type === 'error-text') return [text(String(value))]
  if (type === 'json' || type === 'error-json') return [text(JSON.stringify(value ?? null))]
  return type === 'content' ? mapObjects(value, 'part', readOutputPart) : [opaque(FORMAT, output)]
}

/** `message` holds the options of the tool message that this result ends. */
function readResult({ type: _, toolCallId, toolName: __, output, ...rest }: Fields, message: unknown): ToolResult {
  const { type, providerOptions } = asFields(output)
  const form = /json|content/.exec(String(type))?.[0]
  return defined({
    role: 'tool',
    source: 'harness',
    callId: String(toolCallId),
    isError: /^error|denied$/.test(String(type)) || undefined,
    blocks: outputBlocks(asFields(output)),
    ...keeping({ ...rest, form, output: providerOptions, message }),
  })
}

function readToolMessage({ content, providerOptions }: Fields): Message[] {
  const last = asList(content).at(-1)
  return mapObjects(content, 'part', (part): Message => {
    const options = part === last ? providerOptions : undefined
    if (part.type === 'tool-result') return readResult(part, options)
    const blocks = [opaque(FORMAT, part)]
    return { role: 'user', source: 'harness', blocks, ...keeping({ role: 'tool', providerOptions: options }) }
  })
}

function readUser({ content, providerOptions }: Fields): Message[] {
  const blocks = mapObjects(content, 'part', readPart)
  if (!providerOptions) return byAuthor(FORMAT, blocks)
  // The options are of the whole message, so it is not divided by author.
  const isHuman = byAuthor(FORMAT, blocks).some(({ source }) => source === 'human')
  return [{ role: 'user', source: isHuman ? 'human' : 'harness', blocks, ...keeping({ providerOptions }) }]
}

function readAssistant({ content, providerOptions }: Fields): AssistantMessage {
  const blocks = mapObjects(content, 'part', readReplyPart)
  return { role: 'assistant', source: 'model', blocks, ...keeping({ providerOptions }) }
}

function readTool({ type, name, description, inputSchema, ...rest }: Fields): ToolSpec {
  return defined({
    name: String(name),
    description: asText(description),
    parameters: isFields(inputSchema) ? copy(inputSchema) : undefined,
    ...keeping({ type: type === 'function' ? undefined : type, ...rest }),
  })
}

export function read({ prompt, tools, maxOutputTokens }: Fields, mark: MarkItem): Conversation {
  const system: TextBlock[] = []
  const messages = readItems(prompt, 'message', mark, (wire, messages) => {
    const { role, content, providerOptions } = wire
    if (role === 'user') messages.push(...readUser(wire))
    else if (role === 'assistant') messages.push(readAssistant(wire))
    else if (role === 'tool') messages.push(...readToolMessage(wire))
    else if (role !== 'system')
      throw badInput(`its role must be system, user, assistant or tool, not ${JSON.stringify(role)}`)
    else if (messages.length === 0) system.push({ ...text(String(content)), ...keeping({ providerOptions }) })
    else {
      const blocks = [text(String(content))]
      messages.push({ role: 'user', source: 'harness', blocks, ...keeping({ role, providerOptions }) })
    }
  })
  const header = {
    system: system.length > 0 ? system : undefined,
    tools: tools === undefined ? undefined : mapObjects(tools, 'tool', readTool),
    maxOutputTokens: asCount(maxOutputTokens) || undefined,
  }
  return { header: defined(header), messages }
}
