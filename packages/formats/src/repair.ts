import {
  type Block,
  FILLERS,
  type Header,
  isFields,
  isOffloaded,
  type MediaBlock,
  type Message,
  parseJson,
  type TextBlock,
  type ToolCall,
  type ToolSpec,
  toolCalls,
  unreadableNote,
} from '#core'
import { text } from './content.js'
import type { Rules } from './definition.js'
import { defined, wellFormed } from './json.js'
import { isBase64, isImage, sniff } from './media.js'
import { legalName } from './names.js'
import { type HasNative, hintsOf, sentOf, withHints } from './native.js'
import { provenanceOf, wasEdited } from './provenance.js'
import type { Tally } from './tally.js'
import { asShown, translate, translateHeader } from './translate.js'

/** What stands in a message that would be empty. An empty reply just goes. */
const NOTHING = { user: FILLERS.emptyMessage.write(), tool: FILLERS.noOutput.write() }
export const ESCAPED_SURROGATE = /\\ud[89a-f]/i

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
  const value = parseJson(written)
  if (isFields(value)) {
    if (!ESCAPED_SURROGATE.test(written)) return written
    const mended = JSON.stringify(wellFormed(value))
    return mended === JSON.stringify(value) ? written : mended
  }
  tally?.add('arguments that are no JSON object wrapped in one')
  return JSON.stringify({ input: wellFormed(value === undefined ? written : value) })
}

function repairCall(call: ToolCall, rules: Rules, tally: Tally | undefined): ToolCall {
  const written = rules.takesFreeText(call) ? call.arguments : objectArguments(call.arguments, tally)
  return { ...sentOnly(call), arguments: written }
}

function usableMedia(block: MediaBlock, rules: Rules): MediaBlock | undefined {
  if (block.data === undefined)
    return /^https?:\/\//.test(block.url ?? '') && rules.takesMedia(block) ? block : undefined
  const data = block.data.replace(/\s+/g, '')
  const mediaType = block.mediaType.startsWith('audio/') ? block.mediaType : sniff(data)
  const sound = mediaType !== undefined && isBase64(data) ? { ...block, mediaType, data } : undefined
  return sound && rules.takesMedia(sound) ? sound : undefined
}

function isBrokenPicture(block: Block): boolean {
  return (
    block.type === 'media' && isImage(block) && block.data !== undefined && !isBase64(block.data.replace(/\s+/g, ''))
  )
}

function repairBlock(
  block: Block,
  role: Message['role'],
  isOwn: boolean,
  rules: Rules,
  tally: Tally | undefined,
): Block[] {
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
      return isOwn || rules.takesOpaque(block, role) ? [block] : asShown(block, tally)
    case 'media': {
      if (rules.takesAnyMedia) return [sentOnly(block)]
      const usable = role === 'assistant' ? undefined : usableMedia(block, rules)
      if (usable) return [sentOnly(usable)]
      if (isOwn && role !== 'assistant' && !isBrokenPicture(block)) return [sentOnly(block)]
      tally?.add('pictures or files that the provider cannot read replaced by a note')
      return [unreadableNote(block)]
    }
  }
}

/**
 * Every repair that a message needs wherever it stands. A reply may come out with no blocks. What a host sent in this
 * format needs none, unless we have edited it or the provider is known to refuse it.
 */
export function repair(original: Message, rules: Rules, tally?: Tally): Message {
  const given = provenanceOf(original, rules.name)
  const translated = translate(original, rules, tally)
  const isRefused = (): boolean =>
    rules.refuses(original) || (!rules.takesAnyMedia && original.blocks.some(isBrokenPicture))
  if (given === 'request' && !wasEdited(original) && !isRefused()) return wellFormed(translated)
  const message = sentOnly(translated)
  const blocks = message.blocks.flatMap((block) => repairBlock(block, message.role, given !== undefined, rules, tally))
  if (blocks.length === 0 && message.role !== 'assistant') blocks.push(text(NOTHING[message.role]))
  // Each block keeps its type or becomes text, so the message keeps its shape.
  const mended = rules.mend(wellFormed({ ...message, blocks } as Message))
  return given ? withHints(rules.name, mended, { given: given === 'reply' ? given : 'edited' }) : mended
}

/** A call is spelled as its tool is declared. If it is not declared, only a host's own request vouches for its name. */
export function withLegalNames(
  message: Message,
  declared: ReadonlyMap<string, string>,
  rules: Rules,
  tally?: Tally,
): Message {
  if (message.role !== 'assistant') return message
  const given = provenanceOf(message, rules.name)
  const spell = (name: string): string =>
    declared.get(name) ?? (given && given !== 'reply' ? name : legalName(name, rules.toolName))
  if (toolCalls(message).every(({ name }) => spell(name) === name)) return message
  const blocks = message.blocks.map((block) => {
    if (block.type !== 'tool-call' || spell(block.name) === block.name) return block
    tally?.add('calls whose tool name was respelled')
    return { ...block, name: spell(block.name) }
  })
  return { ...message, blocks }
}

/** How each declared tool is spelled in a request. */
export function declaredNames({ tools = [] }: Header, rules: Rules): Map<string, string> {
  return new Map(tools.map((tool) => [tool.name, repairTool(tool, rules).name]))
}

function repairTool(tool: ToolSpec, rules: Rules): ToolSpec {
  if (provenanceOf(tool, rules.name)) return tool
  const isFunction = tool.parameters !== undefined || sentOf(tool).type === undefined
  const parameters = { ...(tool.parameters ?? { properties: {} }), type: 'object' }
  return { ...sentOnly(tool), name: legalName(tool.name, rules.toolName), ...(isFunction && { parameters }) }
}

/** Whether a block of the system prompt stays a message of its own, with its fields. */
function staysAsGiven(block: TextBlock, rules: Rules): boolean {
  const { outer } = hintsOf(block)
  const isMisplaced = rules.systemEndsTurn && outer !== undefined && !hintsOf({ native: outer }).keys
  return provenanceOf(block, rules.name) !== undefined && !isMisplaced
}

export function repairHeader(original: Header, rules: Rules, tally?: Tally): Header {
  const { model, maxOutputTokens, system = [], tools = [] } = translateHeader(original, rules, tally)
  const blocks = (typeof system === 'string' ? [text(system)] : system).filter((block) => !isBlank(block.text))
  const prompt =
    typeof system === 'string' ? system : blocks.map((block) => (staysAsGiven(block, rules) ? block : sentOnly(block)))
  // Two built-in tools of one type, such as two MCP servers, differ only in what we do not read.
  const keyOf = (tool: ToolSpec): string => (tool.name === sentOf(tool).type ? JSON.stringify(tool) : tool.name)
  const distinct = [...new Map(tools.map((tool) => [keyOf(tool), repairTool(tool, rules)])).values()]
  return wellFormed({
    model,
    maxOutputTokens,
    system: blocks.length > 0 ? prompt : undefined,
    tools: distinct.length > 0 ? distinct : undefined,
  })
}
