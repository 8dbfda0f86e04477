import { codePoints, type Message, parseJson, stepsOf, textOf, toolCalls } from '#core'
import { effectReader } from '#effects'
import { asFields, asList } from '#formats'
import { argumentTexts } from './chat-text.js'
import type { Script } from './script.js'

/** The texts that a request should hold, judged by what the recorded reply went on to use. Scores count the missing. */
export interface Needs {
  /** For each edit in the reply, the lines that it quotes from earlier in the transcript. */
  readonly edits: readonly (readonly string[])[]
  /** For each other short call in the reply, the names in it that came earlier in the transcript. */
  readonly names: readonly (readonly string[])[]
  /** The messages that the user has typed since the reply before. */
  readonly typed: readonly string[]
  /** For each file that the reply reads again, what its last read showed. */
  readonly readBefore: readonly string[]
}

const MIN_LINE = 20
const TYPED = { least: 20, most: 1000 }
const OLD_TEXT_KEYS = ['old_string', 'oldText', 'old_text', 'old_str', 'oldString']
const MAX_CALL_CHARS = 1000
const RUN = /[\w.-]+/g
const NAME = /^(?=.*(?:[\d_.]|[a-z][A-Z])).{6,80}$/
const PATCH = '*** Update File: '
const STRING_LITERAL = /"(?:[^"\\\n]|\\.)*"/g

/** Ids, paths and identifiers: what a model cannot guess, and so must be shown. */
function namesIn(text: string): string[] {
  return (text.match(RUN) ?? []).filter((run) => NAME.test(run))
}

/** The strings in a call's arguments. Codex may send a patch as a string inside a script, where it is escaped again. */
function stringsOf(written: string): string[] {
  return argumentTexts(written).flatMap((text) =>
    text.includes(`\\n${PATCH}`) ? (text.match(STRING_LITERAL) ?? []).flatMap(argumentTexts) : text,
  )
}

/** The old text of a replacement, or the context and the removed lines of a patch. */
function quotedBy(written: string): string[] {
  const input = asFields(parseJson(written))
  const replaced = [input, ...asList(input.edits).map(asFields)]
    .flatMap((edit) => OLD_TEXT_KEYS.map((key) => edit[key]))
    .flatMap((text) => (typeof text === 'string' ? text.split('\n') : []))
  const patched = stringsOf(written)
    .filter((text) => text.includes(PATCH))
    .flatMap((patch) => patch.match(/(?<=^[ -]).*/gm) ?? [])
  return [...replaced, ...patched].map((line) => line.trim()).filter(({ length }) => length >= MIN_LINE)
}

function textsOf(message: Message): string[] {
  return [textOf(message), ...toolCalls(message).flatMap((call) => argumentTexts(call.arguments))]
}

function typedIn(messages: readonly Message[]): string[] {
  return messages
    .filter(({ source }) => source === 'human')
    .map((message) => textOf(message).trim().toWellFormed())
    .filter((text) => codePoints(text) >= TYPED.least && codePoints(text) <= TYPED.most)
}

/** One entry for each cue. */
export function needsOf({ header, cues, rest }: Script): Needs[] {
  const outcomeOf = effectReader()
  const earlier: string[] = []
  const known = new Set<string>()
  const remember = (text: string): void => {
    earlier.push(text)
    for (const name of namesIn(text)) known.add(name)
  }
  const lastRead = new Map<string, string>()
  return cues.map(({ arrived, reply }, index) => {
    for (const message of arrived) remember(textOf(message))
    const edits = toolCalls(reply)
      .map((call) => quotedBy(call.arguments).filter((line) => earlier.findLast((text) => text.includes(line))))
      .filter((lines) => lines.length > 0)
    const names = toolCalls(reply)
      .filter((call) => call.arguments.length <= MAX_CALL_CHARS && quotedBy(call.arguments).length === 0)
      .map((call) =>
        argumentTexts(call.arguments)
          .flatMap(namesIn)
          .filter((name) => known.has(name)),
      )
      .filter((used) => used.length > 0)
    remember(textsOf(reply).join('\n'))

    const [step] = stepsOf(
      [reply, ...(cues[index + 1]?.arrived ?? rest)].map((message) => ({ seq: 0, origin: 0, message })),
    )
    const reads = new Map(
      step?.exchanges.flatMap((exchange) => {
        const { effects, status } = outcomeOf(exchange, header.cwd)
        const shown = exchange.result && status === 'ok' && textOf(exchange.result.message).toWellFormed()
        return effects.flatMap((effect) => (effect.kind === 'read' && shown ? [[effect.path, shown] as const] : []))
      }),
    )
    const readBefore = [...reads.keys()].flatMap((path) => lastRead.get(path) ?? [])
    for (const [path, shown] of reads) lastRead.set(path, shown)
    return { edits, names, typed: typedIn(arrived), readBefore }
  })
}
