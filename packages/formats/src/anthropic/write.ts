import {
  type Block,
  type Conversation,
  type Fields,
  type MediaBlock,
  type Message,
  parseJson,
  type ToolResult,
  type ToolSpec,
} from '#core'
import { soleText, writeOutput } from '../content.js'
import { copy, defined } from '../json.js'
import { pushAll } from '../lists.js'
import { isImage } from '../media.js'
import { type HasNative, hintsOf, itemIn, restore, sentOf } from '../native.js'
import { nameBeside, writeBody } from '../settings.js'
import { lowerSystem } from '../system.js'

function writeMedia(block: MediaBlock): Fields {
  const { mediaType, data, url } = block
  const source = data === undefined ? { type: 'url', url } : { type: 'base64', media_type: mediaType, data }
  return { type: isImage(block) ? 'image' : 'document', source }
}

function writeBlock(block: Block): unknown {
  switch (block.type) {
    case 'text':
      return restore({ type: 'text', text: block.text }, block)
    case 'media':
      return restore(writeMedia(block), block)
    case 'opaque':
      return copy(block.value)
    case 'reasoning': {
      const { text: thinking, signature } = block
      return restore(
        sentOf(block).type ? { data: signature } : defined({ type: 'thinking', thinking, signature }),
        block,
      )
    }
    case 'tool-call': {
      const parsed = parseJson(block.arguments)
      const input = parsed === undefined ? { input: block.arguments } : parsed
      return restore({ type: 'tool_use', id: block.id, name: block.name, input }, block)
    }
  }
}

function writeResult(result: ToolResult): Fields {
  const { callId, isError } = result
  const content = writeOutput(result, writeBlock)
  return restore(defined({ type: 'tool_result', tool_use_id: callId, content, is_error: isError }), result)
}

function writeMessages(messages: readonly Message[]): Fields[] {
  const written: Fields[] = []
  let previous: Message | undefined
  for (const message of messages) {
    const { joins = previous?.role === 'tool', outer, form } = hintsOf(message)
    const isResult = message.role === 'tool'
    const blocks = isResult ? [writeResult(message)] : message.blocks.map(writeBlock)
    const last = written.at(-1)
    const item = itemIn(message)
    if (item) written.push(item)
    else if (
      joins &&
      message.role !== 'assistant' &&
      !sentOf(message).role &&
      last?.role === 'user' &&
      Array.isArray(last.content)
    ) {
      pushAll(last.content, blocks)
    } else {
      const envelope: HasNative = isResult ? { native: outer } : message
      const content = (form === 'string' ? soleText(message.blocks) : undefined) ?? blocks
      written.push(restore({ role: message.role === 'assistant' ? 'assistant' : 'user', content }, envelope))
    }
    previous = message
  }
  return written
}

function writeTool(tool: ToolSpec): Fields {
  const { name, description, parameters } = tool
  return restore(copy({ name: nameBeside(name, sentOf(tool).type), description, input_schema: parameters }), tool)
}

export function write({ header, messages }: Conversation): Fields {
  const { prompt, leading } = lowerSystem(header.system)
  const blocks = prompt.length > 0 ? prompt.map(writeBlock) : undefined
  return writeBody(header, {
    max_tokens: header.maxOutputTokens,
    system: typeof header.system === 'string' ? header.system : blocks,
    messages: writeMessages([...leading, ...messages]),
    tools: header.tools?.map(writeTool),
  })
}
