import {
  type AssistantMessage,
  type ContentBlock,
  type Conversation,
  type Fields,
  isOffloaded,
  type Message,
  parseJson,
  type ReasoningBlock,
  type TextBlock,
  type ToolCall,
  type ToolResult,
  type ToolSpec,
  textOf,
  type UserMessage,
} from '#core'
import { soleText, writeContent, writeOutput } from '../content.js'
import { asFields, asList, copy, defined } from '../json.js'
import { isImage, urlOf } from '../media.js'
import { hintsOf, itemIn, restore, sentOf } from '../native.js'
import { nameBeside, writeBody } from '../settings.js'
import { joinedText, lowerSystem } from '../system.js'
import { CALLS, CUSTOM_CALL, FUNCTION_CALL, isHostItem, PARAGRAPH } from './items.js'

function writePart(block: ContentBlock): unknown {
  if (block.type === 'opaque') return copy(block.value)
  if (block.type === 'text') return restore({ type: 'input_text', text: block.text }, block)
  if (isImage(block)) return restore({ type: 'input_image', image_url: urlOf(block), detail: 'auto' }, block)
  return restore({ type: 'input_file', [block.data === undefined ? 'file_url' : 'file_data']: urlOf(block) }, block)
}

function writeUser(message: UserMessage, items: unknown[]): void {
  const item = itemIn(message)
  if (item) return void items.push(item)
  let parts: ContentBlock[] = []
  const flush = (): void => {
    const content = parts.length > 0 ? writeContent(parts, hintsOf(message).form, writePart) : null
    if (content !== null || message.blocks.length === 0) items.push(restore({ role: 'user', content }, message))
    parts = []
  }
  for (const block of message.blocks) {
    // A harness's own checkpoint holds items and parts side by side.
    if (block.type === 'opaque' && !hintsOf(message).given && isHostItem(block.value)) {
      flush()
      items.push(copy(block.value))
    } else parts.push(block)
  }
  flush()
}

function writeSaid(block: TextBlock, items: unknown[]): void {
  const { form, joins, inner, as = 'text' } = hintsOf(block)
  const { content: earlier } = asFields(items.at(-1))
  const part = restore({ type: 'output_text', [as]: block.text }, { native: inner })
  if (joins && Array.isArray(earlier)) earlier.push(part)
  else if (form === undefined && sentOf(block).id) {
    // An item that has an id must have the whole shape of one that the provider wrote.
    const content = [{ ...part, annotations: [] }]
    items.push(restore({ type: 'message', role: 'assistant', status: 'completed', content }, block))
  } else items.push(restore({ role: 'assistant', content: form === 'parts' ? [part] : block.text }, block))
}

function writeReasoning(block: ReasoningBlock): Fields {
  let end = 0
  const texts = asList(sentOf(block).lengths ?? (block.text ? [block.text.length] : [])).map((length) => {
    const start = end
    end += Number(length) + PARAGRAPH.length
    return block.text.slice(start, start + Number(length))
  })
  const summary = texts.map((text) => ({ type: 'summary_text', text }))
  const { lengths: _, ...item } = restore(
    defined({ type: 'reasoning', summary, encrypted_content: block.signature }),
    block,
  )
  return item
}

function asFunctionCall({ id, name, arguments: written }: ToolCall): Fields {
  return { type: FUNCTION_CALL, call_id: id, name, arguments: written }
}

function writeCall(call: ToolCall): Fields {
  const { key = 'arguments', name: builtIn } = CALLS.get(sentOf(call).type) ?? {}
  if (builtIn && isOffloaded(call)) return asFunctionCall(call)
  const given = builtIn || hintsOf(call).as === 'object' ? parseJson(call.arguments) : call.arguments
  const name = builtIn ? undefined : call.name
  return restore(defined({ type: FUNCTION_CALL, call_id: call.id, name, [key]: given }), call)
}

/** The output of a built-in tool in that tool's own shape, unless it has been shortened. */
function builtInOutput(result: ToolResult): Fields | undefined {
  const [block, ...others] = result.blocks
  if (!sentOf(result).type || !block || others.length > 0 || isOffloaded(block)) return undefined
  const value = sentOf(result).json ? parseJson(textOf(result)) : textOf(result)
  const output = block.type === 'media' ? { image_url: urlOf(block) } : value
  if (output === undefined || (block.type !== 'media' && sentOf(result).output)) return undefined
  const { json: _, ...item } = restore({ call_id: result.callId, output }, result)
  return item
}

function plainOutput(result: ToolResult, callType: unknown): Fields {
  const type = `${callType === CUSTOM_CALL ? CUSTOM_CALL : FUNCTION_CALL}_output`
  const written = { type, call_id: result.callId, output: writeOutput(result, writePart) ?? '' }
  return sentOf(result).type ? written : restore(written, result)
}

class ItemWriter {
  readonly items: unknown[] = []
  readonly #calls = new Map<string, { call: ToolCall; position: number }>()

  add(message: Message): void {
    if (message.role === 'user') writeUser(message, this.items)
    else if (message.role === 'tool') this.#addResult(message)
    else this.#addReply(message)
  }

  #addReply({ blocks }: AssistantMessage): void {
    const { items } = this
    for (const block of blocks) {
      if (block.type === 'tool-call')
        this.#calls.set(block.id, { call: block, position: items.push(writeCall(block)) - 1 })
      else if (block.type === 'text') writeSaid(block, items)
      else items.push(block.type === 'reasoning' ? writeReasoning(block) : writePart(block))
    }
  }

  /** If either half of a built-in tool's exchange has lost its shape, both are written as a function's. */
  #addResult(result: ToolResult): void {
    const { call, position = -1 } = this.#calls.get(result.callId) ?? {}
    const { type } = asFields(this.items[position])
    const isBuiltIn = CALLS.get(type)?.name !== undefined
    const own = call && isOffloaded(call) ? undefined : builtInOutput(result)
    const asRecorded = hintsOf(result).keys?.type !== undefined
    if (call && isBuiltIn && !own && !asRecorded) {
      this.items[position] = { ...asFunctionCall(call), arguments: call.arguments || '{}' }
    }
    this.items.push(own ?? plainOutput(result, type))
  }
}

function writeTool(tool: ToolSpec): Fields {
  const { name, description, parameters } = tool
  const { type } = sentOf(tool)
  // The provider's default is `strict: true`, which refuses most ordinary schemas.
  const strict = type === undefined ? false : undefined
  return restore(copy({ type: 'function', name: nameBeside(name, type), description, parameters, strict }), tool)
}

export function write({ header, messages }: Conversation): Fields {
  const { prompt, leading } = lowerSystem(header.system)
  const writer = new ItemWriter()
  for (const message of [...leading, ...messages]) writer.add(message)
  const [only, ...others] = messages
  const asText = hintsOf(header).form === 'string' && only && others.length === 0 ? soleText(only.blocks) : undefined
  return writeBody(header, {
    instructions: prompt.length > 0 ? joinedText(prompt) : undefined,
    input: asText ?? writer.items,
    tools: header.tools?.map(writeTool),
    max_output_tokens: header.maxOutputTokens,
  })
}
