// What a call means to the conversation, for the tools of which no rule says so.
import { type Exchange, isFields, memoize, type Outcome, type Purpose, parseJson, type ToolCall, textOf } from '#core'
import { innerCalls } from './inner-calls.js'
import { bareToolName } from './reader.js'

/** Tried on a tool's name in lower case, with a space between its words. The first row that matches decides. */
const BY_NAME: readonly (readonly [RegExp, Purpose])[] = [
  [/^(?:todo ?write|(?:write|update|set) (?:todos?|todo list|plan)|exit plan mode)$/, 'plans'],
  [/^(?:ask(?: (?:the )?(?:user|human|followup|question).*)?|(?:request|get) (?:user|human) .*|human)$/, 'asks'],
  [/^(?:(?:load|use|activate|read) )?skills?$|^tool search|^search tools$/, 'instructs'],
  // Before the verbs that only read, for names such as `get_or_create_user` and `check_in`.
  [/\b(?:create|update|delete|remove|send|add|set|cancel|submit|write|replace|and|check (?:in|out))\b/, 'acts'],
  [/^(?:\w+ )?(?:get|list|search|find|read|fetch|look ?up|view|show|describe|retrieve|grep|glob|ls)\b/, 'looks'],
]

/** How a harness passes on, in the result of any tool, what the user typed instead of allowing the call. */
const USER_SPOKE =
  /^The user doesn't want to (?:proceed|take this action)[\s\S]*?(?:the user said|reason for the rejection):|^The user (?:denied|rejected|provided)\b.{0,120}feedback/

/** Commands whose work lasts outside the working tree, or cannot be taken back. */
const ACTING_COMMANDS = [
  /\bgit (?:-C \S+ )?(?:commit|push|merge|rebase|reset|revert|tag|cherry-pick|stash|checkout -b|switch -c)(?![\w-])/,
  /\b(?:gh|glab) \w+ (?:create|merge|close|comment|edit|review|delete|ready|rerun)\b/,
  /\b(?:kubectl|helm|terraform|docker|aws|gcloud|az|systemctl)\b[^|;&\n]* (?:apply|create|delete|destroy|install|upgrade|scale|patch|rollout|push|restart|stop)\b/,
  /\b(?:curl|gh api)\b[^|;\n]*(?:(?:-X|--request|--method) ?(?:POST|PUT|PATCH|DELETE)|\s-d\s|--data)/,
  /\bgh api graphql\b[^|;]*\bmutation\b/,
  /(?:^|[\s/])(?:deploy|publish|migrate)(?:\.sh)?(?:\s|$)|\brm -\w*r\w* (?!["']?(?:\$|\/tmp))|\b(?:INSERT INTO|DELETE FROM|DROP TABLE|ALTER TABLE)\b/,
]

const ITEM_STATES = /^(?:pending|in[_ -]progress|not[_ -]started|todo)$/i

function wordsOf(name: string): string {
  return bareToolName(name)
    .replace(/(?<=[a-z])(?=[A-Z])|[_-]+/g, ' ')
    .toLowerCase()
}

function byName(name: string): Purpose | undefined {
  return BY_NAME.find(([pattern]) => pattern.test(wordsOf(name)))?.[1]
}

/** What the names tell of the tools that one of Codex's scripts calls. */
const innerPurposes = memoize((call: ToolCall): Purpose[] =>
  innerCalls(call.arguments).flatMap(({ name }) => (name !== 'write_stdin' && byName(name)) || []),
)

/** A list of items, of which some are still to do. */
function isChecklist(value: unknown): boolean {
  const isOpen = (item: unknown): boolean => isFields(item) && ITEM_STATES.test(String(item.status ?? item.state))
  return Array.isArray(value) && value.some(isOpen)
}

/** The command that a call ran, also through a tool that no rule knows. */
export function commandOf({ call }: Exchange, { effects }: Outcome): string | undefined {
  const commands = effects.flatMap((effect) => (effect.kind === 'run' ? effect.command : []))
  if (effects.length > 0) return commands.join('; ') || undefined
  const { command } = Object(parseJson(call.arguments))
  return typeof command === 'string' && /\b(?:bash|shell|terminal)\b/.test(wordsOf(call.name)) ? command : undefined
}

/** A cache, since a pass asks many times. An outcome stands for one result of one call. */
const purposes = new WeakMap<Outcome, { call: ToolCall; purpose: Purpose | undefined }>()

/**
 * A tool that we do not know may have changed the world, so it `acts` unless its name says otherwise. Undefined for
 * the routine of a workspace: changes to files, and commands such as a build.
 */
export function purposeOf(exchange: Exchange, outcome: Outcome): Purpose | undefined {
  const known = purposes.get(outcome)
  if (known?.call === exchange.call) return known.purpose
  const purpose = guessPurpose(exchange, outcome)
  purposes.set(outcome, { call: exchange.call, purpose })
  return purpose
}

function guessPurpose(exchange: Exchange, outcome: Outcome): Purpose | undefined {
  const { call, result } = exchange
  if (outcome.purpose) return outcome.purpose
  if (result && USER_SPOKE.test(textOf(result.message))) return 'asks'
  const inner = call.name === 'exec' ? innerPurposes(call).find((purpose) => purpose !== 'looks') : undefined
  if (inner) return inner
  const command = commandOf(exchange, outcome)
  if (command) return ACTING_COMMANDS.some((pattern) => pattern.test(command)) ? 'acts' : undefined
  if (outcome.effects.length > 0) return outcome.effects.every(({ kind }) => kind === 'read') ? 'looks' : undefined
  const words = wordsOf(call.name)
  if (/^(?:exec|wait|write stdin|(?:task|bash) output)$/.test(words)) return undefined
  const holdsChecklist = Object.values(Object(parseJson(call.arguments))).some(isChecklist)
  if (holdsChecklist && /todo|plan|task|checklist|progress|step|agenda/.test(words)) return 'plans'
  return byName(call.name) ?? 'acts'
}
