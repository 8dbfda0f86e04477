// Which steps of a history are standing instructions.
import {
  type Block,
  digest,
  type Exchange,
  type Fields,
  type Message,
  type OutcomeOf,
  originalText,
  type Step,
  textOf,
} from '#core'
import { isNotice } from './notices.js'
import { purposeOf } from './purpose.js'

export interface Instruction {
  /** Of several with one topic, only the newest holds. */
  readonly topic: string
  /** Declared `tools` cannot be called once they are gone. `rules` always hold; a `skill` was loaded for some task. */
  readonly kind: 'tools' | 'rules' | 'skill'
}

/** How a harness's message opens. The first group is its topic. */
const OPENINGS: readonly (readonly [RegExp, Instruction['kind']])[] = [
  // Codex
  [/^(# AGENTS\.md instructions(?: for .*)?)/, 'rules'],
  [/^<(user_instructions|environment_context|permissions instructions|\w+_mode|\w+_instructions)>/, 'rules'],
  [/^<skill>\s*(<name>.*)/, 'skill'],
  // Claude Code
  [/^<system-reminder>[\s\S]{0,600}?^Contents of (\S+\.md)\b/m, 'rules'],
  [/^<system-reminder>\s*(The following (?:skills|deferred tools) are .*)/, 'rules'],
  [/^Base directory for this skill: (.*)/, 'skill'],
]
const OPENING_LENGTH = 1000
/** Items that declare tools inside the history, or take them away. */
const TOOL_ITEMS =
  /^(?:additional_tools|tool_search_(?:tool_result|output)|tool_(?:reference|addition|removal)|mcp_list_tools)$/
const ATTACHED_TEXT = /[\\/](?:attachments?|uploads?)[\\/].*\.(?:md|txt)$/
const INSTRUCTION_FILE = /(?:^|\/)(?:SKILL|AGENTS|CLAUDE|GEMINI)\.md$/

/** The start of a text, which stays the same when the text is shortened. */
function openingOf({ blocks }: { readonly blocks: readonly Block[] }): string {
  return blocks
    .flatMap((block) => (block.type === 'text' ? originalText(block) : []))
    .join('\n')
    .slice(0, OPENING_LENGTH)
    .trimStart()
}

function declaredTools({ nodes }: Step): Instruction | undefined {
  const items = nodes
    .flatMap(({ message }) => [...message.blocks])
    .flatMap((block) => (block.type === 'opaque' && TOOL_ITEMS.test(Object(block.value).type) ? [block.value] : []))
  return items.length > 0 ? { kind: 'tools', topic: digest(items) } : undefined
}

/** Claude Code puts the text of a skill or a slash command, unlabelled, right after the call or the command. */
function loadsSkill({ first, exchanges }: Step): boolean {
  return (
    exchanges.some(({ call }) => call.name === 'Skill') || /^<command-(?:name|message)>/.test(openingOf(first.message))
  )
}

/** Codex gives a sub-agent its task in an item whose text is encrypted, so nothing could quote it once it had left. */
function givesTask({ type, content }: Fields): boolean {
  return (
    type === 'agent_message' && Array.isArray(content) && `${content[0]?.text}`.startsWith('Message Type: NEW_TASK')
  )
}

function fromHarness(message: Message, before: Step | undefined): Instruction | undefined {
  const opening = openingOf(message)
  for (const [pattern, kind] of OPENINGS) {
    const topic = pattern.exec(opening)?.[1]
    if (topic) return { kind, topic }
  }
  if (isNotice(message)) return undefined
  const role = message.native?.sent?.role
  const items = message.blocks.flatMap((block) => (block.type === 'opaque' ? [Object(block.value)] : []))
  // One with no text says what it has to in its other fields. The newest to set the same fields holds.
  const fields = [message.native?.sent, ...items].flatMap((each) =>
    Object.keys(each ?? {}).filter((key) => key !== 'id'),
  )
  if (items.some(givesTask)) return { kind: 'rules', topic: 'The task of this sub-agent' }
  if (role === 'system' || role === 'developer' || items[0]?.type === 'configuration_update') {
    return { kind: 'rules', topic: digest(textOf(message) || fields) }
  }
  const isSkill = before && loadsSkill(before) && /^[^<[]/.test(opening)
  return isSkill ? { kind: 'skill', topic: opening.replace(/\n[\s\S]*/, '') } : undefined
}

/** For each block of a harness's message, the topic of the rules that it lays down. Codex sends several in one message. */
export function topicsIn(message: Message): (string | undefined)[] {
  return message.blocks.map((block) => {
    const opening = openingOf({ blocks: [block] })
    return OPENINGS.map(([pattern, kind]) => (kind === 'rules' ? pattern.exec(opening)?.[1] : undefined)).find(Boolean)
  })
}

/** A file that the user attached to a request holds the request, or a part of it. */
function isNamedIn(request: string, path: string): boolean {
  return ATTACHED_TEXT.test(path) && request.includes(path)
}

function fromCall(exchange: Exchange, outcomeOf: OutcomeOf, request: string): Instruction[] {
  const outcome = outcomeOf(exchange)
  const { call } = exchange
  const paths = outcome.effects.map((effect) => (effect.kind === 'read' ? effect.path : ''))
  if (outcome.status === 'failed') return []
  const instructs = (path: string): boolean => INSTRUCTION_FILE.test(path) || isNamedIn(request, path)
  if (paths.length > 0 && paths.every(instructs)) return [{ kind: 'skill', topic: [...new Set(paths)].join(' ') }]
  return purposeOf(exchange, outcome) === 'instructs' ? [{ kind: 'skill', topic: call.name + call.arguments }] : []
}

/** What a step lays down, if anything. `before` is the step in front of it, and `request` the user's newest words. */
export function instructionIn(
  step: Step,
  before: Step | undefined,
  outcomeOf: OutcomeOf,
  request = '',
): Instruction | undefined {
  const { message } = step.first
  const tools = declaredTools(step)
  if (tools) return tools
  if (message.role === 'user') return message.source === 'harness' ? fromHarness(message, before) : undefined
  return step.exchanges.flatMap((exchange) => fromCall(exchange, outcomeOf, request))[0]
}
