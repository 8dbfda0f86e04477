import {
  type Block,
  FILLERS,
  type Header,
  isFields,
  isOffloaded,
  type MediaBlock,
  type Message,
  type ToolCall,
  type ToolSpec,
  unreadableNote,
} from '#core'
import { text } from './content.js'
import type { Rules } from './definition.js'
import { defined, tryJson, wellFormed } from './json.js'
import { isBase64, sniff } from './media.js'
import { legalName } from './names.js'
import { type HasNative, sentOf } from './native.js'
import type { Tally } from './tally.js'
import { asShown, translate, translateHeader } from './translate.js'

/** What stands in a message that would be empty. An empty reply just goes. */
const NOTHING = { user: FILLERS.emptyMessage.write(), tool: FILLERS.noOutput.write() }
const ESCAPED_SURROGATE = /\\ud[89a-f]/i

function isBlank(value: string): boolean {
  return !/\S/.test(value)
}

function sentOnly<T extends HasNative>(item: T): T {
  const { native } = item
  if (!native) return item
  return defined({ ...item, native: native.sent && { format: native.format, sent: native.sent } })
}

function objectArguments(written: string, tally: Tally | undefined): string {
  if (isBlank(written)) return '{}'
  const value = tryJson(written)
  if (isFields(value)) {
    if (!ESCAPED_SURROGATE.test(written)) return written
    const mended = JSON.stringify(wellFormed(value))
    return mended === JSON.stringify(value) ? written : mended
  }
  tally?.add('arguments that are no JSON object wrapped in one')
  return JSON.stringify({ input: wellFormed(value === undefined ? written : value) })
}

function repairCall(call: ToolCall, rules: Rules, tally: Tally | undefined): ToolCall {
  const name = legalName(call.name)
  if (name !== call.name) tally?.add('calls whose tool name was respelled')
  const written = rules.takesFreeText(call) ? call.arguments : objectArguments(call.arguments, tally)
  return { ...sentOnly(call), name, arguments: written }
}

function usableMedia(block: MediaBlock, rules: Rules): MediaBlock | undefined {
  if (block.data === undefined)
    return /^https?:\/\//.test(block.url ?? '') && rules.takesMedia(block) ? block : undefined
  const data = block.data.replace(/\s+/g, '')
  const mediaType = block.mediaType.startsWith('audio/') ? block.mediaType : sniff(data)
  const sound = mediaType !== undefined && isBase64(data) ? { ...block, mediaType, data } : undefined
  return sound && rules.takesMedia(sound) ? sound : undefined
}

function repairBlock(block: Block, role: Message['role'], rules: Rules, tally: Tally | undefined): Block[] {
  switch (block.type) {
    case 'text': {
      if (isBlank(block.text)) return []
      if (!isOffloaded(block) || !sentOf(block).citations) return [sentOnly(block)]
      return [text(block.text)] // Its citations refer to text that has been cut.
    }
    case 'tool-call':
      return [repairCall(block, rules, tally)]
    case 'reasoning':
      if (rules.takesReasoning(block)) return [sentOnly(block)]
      tally?.add('blocks of unsigned reasoning left out')
      return []
    case 'opaque':
      return rules.takesOpaque(block, role) ? [block] : asShown(block, tally)
    case 'media': {
      if (rules.takesAnyMedia) return [sentOnly(block)]
      const usable = role === 'assistant' ? undefined : usableMedia(block, rules)
      if (usable) return [sentOnly(usable)]
      tally?.add('pictures or files that the provider cannot read replaced by a note')
      return [unreadableNote(block)]
    }
  }
}

/** Every repair that a message needs wherever it stands. A reply may come out with no blocks. */
export function repair(original: Message, rules: Rules, tally?: Tally): Message {
  const message = sentOnly(translate(original, rules, tally))
  const blocks = message.blocks.flatMap((block) => repairBlock(block, message.role, rules, tally))
  if (blocks.length === 0 && message.role !== 'assistant') blocks.push(text(NOTHING[message.role]))
  // Each block keeps its type or becomes text, so the message keeps its shape.
  return rules.mend(wellFormed({ ...message, blocks } as Message))
}

function repairTool(tool: ToolSpec): ToolSpec {
  const isFunction = tool.parameters !== undefined || sentOf(tool).type === undefined
  const parameters = { ...(tool.parameters ?? { properties: {} }), type: 'object' }
  return { ...sentOnly(tool), name: legalName(tool.name), ...(isFunction && { parameters }) }
}

export function repairHeader(original: Header, rules: Rules, tally?: Tally): Header {
  const { model, maxOutputTokens, system = [], tools = [] } = translateHeader(original, rules, tally)
  const blocks = (typeof system === 'string' ? [text(system)] : system).filter((block) => !isBlank(block.text))
  const prompt = typeof system === 'string' ? system : blocks.map(sentOnly)
  // Two built-in tools of one type, such as two MCP servers, differ only in what we do not read.
  const keyOf = (tool: ToolSpec): string => (tool.name === sentOf(tool).type ? JSON.stringify(tool) : tool.name)
  const distinct = [...new Map(tools.map((tool) => [keyOf(tool), repairTool(tool)])).values()]
  return wellFormed({
    model,
    maxOutputTokens,
    system: blocks.length > 0 ? prompt : undefined,
    tools: distinct.length > 0 ? distinct : undefined,
  })
}
