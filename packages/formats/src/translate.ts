import {
  type Block,
  type Header,
  isFields,
  LIMITS,
  type Message,
  type OpaqueBlock,
  type TextBlock,
  type ToolSpec,
} from '#core'
import { text } from './content.js'
import type { Rules } from './definition.js'
import { defined, typeOf } from './json.js'
import { type HasNative, sentOf } from './native.js'
import type { Tally } from './tally.js'

/** Fields of an unknown block that tell a model nothing. */
const PLUMBING = /^(?:type|id|status|signature|cache_control|caller|encrypted_\w+|\w+_id)$/
const BINARY = /^(?:data:[^,]{1,100},)?[A-Za-z0-9+/=]{200}/
const FREE_TEXT_SCHEMA = { type: 'object', properties: { input: { type: 'string' } }, required: ['input'] }

function readableLines(value: unknown, key: string, levels: number = LIMITS.depth): string[] {
  if (levels < 0 || PLUMBING.test(key) || value === null || value === '') return []
  if (Array.isArray(value)) return value.flatMap((item) => readableLines(item, key, levels - 1))
  if (isFields(value)) return Object.entries(value).flatMap(([name, item]) => readableLines(item, name, levels - 1))
  return BINARY.test(String(value)) ? [] : [`${key}: ${value}`]
}

/** What a block that the provider cannot take has to say, if anything. */
export function showOpaque({ value, compaction }: Pick<OpaqueBlock, 'value' | 'compaction'>): TextBlock | undefined {
  const lines = readableLines(value, 'value')
  if (lines.length > 0) return text([`[${typeOf(value) || 'block'}]`, ...lines].join('\n'))
  return compaction ? text('[Earlier history was compacted into a form that this model cannot read.]') : undefined
}

export function asShown(block: OpaqueBlock, tally: Tally | undefined): TextBlock[] {
  const shown = showOpaque(block)
  const unreadable = block.compaction ? 'provider compactions shown as text or as a note' : undefined
  tally?.add(
    unreadable ?? (shown ? 'unknown blocks shown as text' : 'unknown blocks with no readable content left out'),
  )
  return shown ? [shown] : []
}

function isForeign({ native }: HasNative, { name }: Rules): boolean {
  return native !== undefined && native.format !== name
}

function ownOnly<T extends HasNative>(item: T, rules: Rules): T {
  return isForeign(item, rules) ? defined({ ...item, native: undefined }) : item
}

function translateBlock(block: Block, rules: Rules, tally: Tally | undefined): Block[] {
  if (block.type === 'opaque') return block.format === rules.name ? [block] : asShown(block, tally)
  if (block.type !== 'reasoning') return [ownOnly(block, rules)]
  if (block.native ? !isForeign(block, rules) : rules.takesReasoning(block)) return [block]
  tally?.add("blocks of another provider's reasoning left out")
  return []
}

/** The message with nothing in it that only another format understands. */
export function translate(message: Message, rules: Rules, tally?: Tally): Message {
  if (message.role === 'tool' && message.isError && !rules.flagsErrors) tally?.add('error flags of results left out')
  const blocks = message.blocks.flatMap((block) => translateBlock(block, rules, tally))
  // Each block keeps its type or becomes text, so the message keeps its shape.
  return { ...ownOnly(message, rules), blocks } as Message
}

/** A tool with a `type` is the provider's own, unless it is `custom`: then the host runs it, on free text. */
function translateTool(tool: ToolSpec, rules: Rules, tally: Tally | undefined): ToolSpec[] {
  const { type } = sentOf(tool)
  if (!isForeign(tool, rules) || type === undefined) return [ownOnly(tool, rules)]
  if (type === 'custom') return [{ parameters: FREE_TEXT_SCHEMA, ...ownOnly(tool, rules) }]
  tally?.add("another provider's built-in tools left out")
  return []
}

export function translateHeader(header: Header, rules: Rules, tally?: Tally): Header {
  const { system, tools } = header
  return {
    ...ownOnly(header, rules),
    system: Array.isArray(system) ? system.map((block) => ownOnly(block, rules)) : system,
    tools: tools?.flatMap((tool) => translateTool(tool, rules, tally)),
  }
}
