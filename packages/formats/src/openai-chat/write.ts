import {
  type AssistantMessage,
  type ContentBlock,
  type Conversation,
  type Fields,
  type Header,
  type MediaBlock,
  type Message,
  parseJson,
  type ToolCall,
  type ToolSpec,
} from '#core'
import { writeContent, writeOutput } from '../content.js'
import { copy } from '../json.js'
import { isImage, urlOf } from '../media.js'
import { hintsOf, itemIn, restore, sentOf } from '../native.js'
import { writeBody } from '../settings.js'
import { joinedText, lowerSystem } from '../system.js'
import { FORMAT } from './read.js'

const OPENAI_MODEL = /^(?:ft:)?(?:gpt-(?!oss)|chatgpt|codex|o\d)/

function writeMedia(block: MediaBlock): Fields {
  const { as } = hintsOf(block)
  const [kind, format] = block.mediaType.split('/')
  if (as === 'bare url') return { type: 'image_url', image_url: urlOf(block) }
  if (as === 'image' || isImage(block)) return { type: 'image_url', image_url: { url: urlOf(block) } }
  if (kind === 'audio') return { type: 'input_audio', input_audio: { data: block.data, format } }
  return { type: 'file', file: { file_data: urlOf(block) } }
}

function writePart(block: ContentBlock): unknown {
  if (block.type === 'opaque') return copy(block.value)
  if (block.type === 'media') return restore(writeMedia(block), block)
  const isRefusal = hintsOf(block).as === 'refusal part'
  return restore(isRefusal ? { type: 'refusal', refusal: block.text } : { type: 'text', text: block.text }, block)
}

function contentOf(message: Message, blocks: readonly ContentBlock[]): unknown {
  return blocks.length > 0 ? writeContent(blocks, hintsOf(message).form, writePart) : null
}

function writeCall(call: ToolCall): Fields {
  const { id, name, native } = call
  if (!native) return { id, type: 'function', function: { name, arguments: call.arguments } }
  const given = hintsOf(call).as === 'object' ? parseJson(call.arguments) : call.arguments
  const inner = sentOf(call).type ? { custom: { name, input: given } } : { function: { name, arguments: given } }
  return restore({ id, type: 'function', ...inner }, call)
}

function writeReply(reply: AssistantMessage): Fields {
  const written: Fields = { role: 'assistant', content: null }
  const content: ContentBlock[] = []
  const calls: Fields[] = []
  for (const block of reply.blocks) {
    if (block.type === 'reasoning') written[String(sentOf(block).key)] = block.text
    else if (block.type === 'tool-call') {
      if (block.native?.unsent?.joins === false) written.function_call = writeCall(block).function
      else calls.push(writeCall(block))
    } else if (block.type === 'text' && block.native?.unsent?.as === 'refusal') written.refusal = block.text
    else content.push(block)
  }
  written.content = contentOf(reply, content)
  if (calls.length > 0) written.tool_calls = calls
  return written
}

function writeMessage(message: Message): Fields {
  const item = itemIn(message)
  if (item) return item
  if (message.role === 'assistant') return restore(writeReply(message), message)
  if (message.role === 'user') return restore({ role: 'user', content: contentOf(message, message.blocks) }, message)
  const content = writeOutput(message, writePart) ?? null
  return restore({ role: 'tool', tool_call_id: message.callId, content }, message)
}

function writeSystem({ system }: Header): Fields[] {
  const { prompt, leading } = lowerSystem(system)
  if (prompt.length === 0) return leading.map(writeMessage)
  const content = prompt.some(({ native }) => native) ? prompt.map(writePart) : joinedText(prompt)
  return [{ role: 'system', content }, ...leading.map(writeMessage)]
}

function writeTool(tool: ToolSpec): Fields {
  const { name, description, parameters } = tool
  const { type = 'function' } = sentOf(tool)
  const inner = type === 'function' || type === 'custom' ? { [type]: { name, description, parameters } } : {}
  return restore({ type: 'function', ...copy(inner) }, tool)
}

/** OpenAI's newer models refuse `max_tokens`, and many compatible servers know no other name. */
export function capKey(header: Header): string {
  const { model, provider, native } = header
  const isOpenAi = model === undefined || provider === 'openai' || provider === 'azure' || OPENAI_MODEL.test(model)
  const own = native?.format === FORMAT ? hintsOf(header).as : undefined
  return own ?? (isOpenAi ? 'max_completion_tokens' : 'max_tokens')
}

export function write({ header, messages }: Conversation): Fields {
  const written = writeSystem(header)
  for (const message of messages) written.push(writeMessage(message))
  const tools = header.tools?.map(writeTool)
  return writeBody(header, { messages: written, tools, [capKey(header)]: header.maxOutputTokens })
}
