import {
  type Block,
  type ContentBlock,
  type Conversation,
  type Fields,
  type Header,
  isTextBlock,
  type Message,
  parseJson,
  type ToolResult,
  type ToolSpec,
  textOf,
  toolCalls,
  unreadableNote,
} from '#core'
import { asFields, asList, copy, defined, itemIn, sentOf, text } from '#formats'
import { retagged } from './v4.js'

function writePart(block: Block): unknown {
  if (block.type === 'opaque') return copy(block.value)
  const sent = copy(sentOf(block))
  if (block.type === 'media') {
    const { mediaType, data, url = '' } = block
    if (data === undefined && !URL.canParse(url)) return unreadableNote({ type: 'media', mediaType })
    return retagged({ ...sent, type: 'file', mediaType, data: data ?? new URL(url) })
  }
  if (block.type !== 'tool-call') return { ...sent, type: block.type, text: block.text }
  const input = sent.input ? block.arguments : (parseJson(block.arguments) ?? {})
  return { ...sent, type: 'tool-call', toolCallId: block.id, toolName: block.name, input }
}

function writeOutputPart(block: ContentBlock): unknown {
  if (block.type !== 'media' || sentOf(block).v4) return writePart(block)
  const { mediaType, data, url } = block
  const type = `${mediaType.startsWith('image/') ? 'image' : 'file'}-${data === undefined ? 'url' : 'data'}`
  const isKnown = mediaType !== '' && mediaType !== 'image/*'
  return copy({ type, data, url, mediaType: isKnown ? mediaType : undefined, ...sentOf(block) })
}

/** An output keeps the form that it came in, unless it has been shortened and no longer has it. */
function writeOutput(result: ToolResult): Fields {
  const { blocks, isError } = result
  const [first] = blocks
  const { form } = sentOf(result)
  const isWhole = first?.type === 'opaque' && (form === 'opaque' || asFields(first.value).type === 'execution-denied')
  if (isWhole) return copy(asFields(first.value))
  if (form === 'content' || !blocks.every(isTextBlock)) return { type: 'content', value: blocks.map(writeOutputPart) }
  const json = form === 'json' ? parseJson(textOf(result)) : undefined
  const prefix = isError ? 'error-' : ''
  return json === undefined ? { type: `${prefix}text`, value: textOf(result) } : { type: `${prefix}json`, value: json }
}

function writeResult(result: ToolResult, toolName: string): Fields {
  const { form: _, output, message, ofOutput, ofMessage, ...sent } = copy(sentOf(result))
  const written = defined({ ...asFields(ofOutput), ...writeOutput(result), providerOptions: output })
  const part = { ...sent, type: 'tool-result', toolCallId: result.callId, toolName, output: written }
  return defined({ ...asFields(ofMessage), role: 'tool', content: [part], providerOptions: message })
}

function writeMessage(message: Message): Fields {
  const item = itemIn(message)
  if (item) return item
  const { role = message.role, ...sent } = copy(sentOf(message))
  // What stood in a tool message may have been shortened to text since, which only a user's message can hold.
  const fitting = role === 'tool' && message.blocks.some(isTextBlock) ? 'user' : role
  return { ...sent, role: fitting, content: role === 'system' ? textOf(message) : message.blocks.map(writePart) }
}

function writeMessages(messages: readonly Message[]): Fields[] {
  const written: Fields[] = []
  const toolNames = new Map<string, string>()
  for (const message of messages) {
    for (const { id, name } of toolCalls(message)) toolNames.set(id, name)
    const next =
      message.role === 'tool' ? writeResult(message, toolNames.get(message.callId) ?? '') : writeMessage(message)
    const last = written.at(-1)
    const joins = next.role === 'tool' && last?.role === 'tool' && Object.keys(last).length === 2
    if (joins) Object.assign(last, next, { content: [...asList(last.content), ...asList(next.content)] })
    else written.push(next)
  }
  return written
}

function writeSystem({ system = [] }: Header): Fields[] {
  const blocks = typeof system === 'string' ? [text(system)] : system
  return blocks.map((block) => ({ ...copy(sentOf(block)), role: 'system', content: block.text }))
}

function writeTool(tool: ToolSpec): Fields {
  const { name, description, parameters } = tool
  return copy({ type: 'function', name, description, inputSchema: parameters, ...sentOf(tool) })
}

export function write({ header, messages }: Conversation): Fields {
  const prompt = [...writeSystem(header), ...writeMessages(messages)]
  return defined({ prompt, tools: header.tools?.map(writeTool), maxOutputTokens: header.maxOutputTokens })
}
