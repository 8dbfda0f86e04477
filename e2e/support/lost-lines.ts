// Checks "safe to drop" on the raw text of calls and results. It shares no code with the detector.
import { type Message, textOf, toolCalls } from '#core'

interface RawExchange {
  readonly result: Message
  readonly name: string
  /** Every string in the arguments, by its key. */
  readonly strings: readonly (readonly [string, string])[]
  readonly failed: boolean
  readonly lines: ReadonlySet<string>
}

/** Lines in which a harness speaks of the result itself. */
const FRAME =
  /^(Command: .*|Chunk ID: .*|Wall time: .*|Process exited with code \d+|Original token count: \d+|Output:|OBSERVATION:|Here's the result of running .*|Exit code \d+|Command exited with code \d+|.*Use (offset=|:)\d+ to continue.*)$/

function bareLines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.replace(/^ *\d+(→|\t|[a-z]{2}\|)/, '').trim())
    .filter((line) => line && !FRAME.test(line))
}

function stringsIn(text: string): [string, string][] {
  const strings: [string, string][] = []
  try {
    JSON.parse(text, (key, value) => (typeof value === 'string' ? strings.push([key, value]) : value))
    return strings
  } catch {
    return [['input', text]]
  }
}

function rawExchanges(messages: readonly Message[]): RawExchange[] {
  const calls = new Map()
  return messages.flatMap((result) => {
    for (const call of toolCalls(result)) calls.set(call.id, call)
    const call = result.role === 'tool' && calls.get(result.callId)
    if (!call) return []
    const text = textOf(result)
    const failed = result.isError || /^Process (exited with code [1-9]|running)|^apply_patch .*failed/m.test(text)
    return [{ result, name: call.name, strings: stringsIn(call.arguments), failed, lines: new Set(bareLines(text)) }]
  })
}

const valuesAt = ({ strings }: RawExchange, key: RegExp) =>
  strings.filter(([own]) => key.test(own)).map(([, text]) => text)
const commandOf = (exchange: RawExchange) =>
  valuesAt(exchange, /^(cmd|command)$/)[0]
    ?.replace(/^cd \S+ && /, '')
    .trim()
const fileName = (path: string) => path.split('/').at(-1)

/** The lines of `stale` that an edit, a write or a run replaced. */
function replacedBy(later: RawExchange, stale: RawExchange): (line: string) => boolean {
  if (later.failed) return () => false
  const command = /bash|exec/i.test(stale.name) && commandOf(stale)
  const onlyShows = command && /^(sed -n|nl|cat|head|tail) [^|]*(\| *(sed -n|head|tail)[^|]*)?$/.test(command)
  if (command && !onlyShows && commandOf(later) === command) return () => true
  const named = (path: string) => stale.strings.some(([, text]) => text.includes(fileName(path)))
  const [patch = ''] = later.name === 'apply_patch' ? valuesAt(later, /^input$/) : []
  const files = [...valuesAt(later, /^(file_)?path$/), ...(patch.match(/(?<=^\*\*\* \w+ File: ).*/gm) ?? [])]
  if (!files.some(named)) return () => false
  if (/^write$/i.test(later.name) || patch.match(/(?<=^\*\*\* Add File: ).*/gm)?.some(named)) return () => true
  const olds = valuesAt(later, /^old/).map((old) => old.trim().split('\n'))
  const whole = new Set([...olds.flat(), ...(patch.match(/(?<=^-).*/gm) ?? [])].map((line) => line.trim()))
  // An edit may begin and end in the middle of a line.
  const inPart = (line: string, old: string[]) =>
    old.length === 1 ? line.includes(old[0]) : line.endsWith(old[0].trim()) || line.startsWith(old.at(-1).trim())
  return (line) => whole.has(line) || olds.some((old) => old[0] && inPart(line, old))
}

/** What would be gone from `messages` if all the results in `dropped` were. */
export function lostLines(messages: readonly Message[], dropped: ReadonlySet<Message>): string[] {
  const exchanges = rawExchanges(messages)
  return exchanges.flatMap((stale, position) => {
    if (!dropped.has(stale.result)) return []
    let lines = [...stale.lines]
    for (const later of exchanges.slice(position + 1)) {
      if (lines.length === 0) break
      const replaced = replacedBy(later, stale)
      lines = lines.filter((line) => !replaced(line) && (dropped.has(later.result) || !later.lines.has(line)))
    }
    return lines.map((line) => `${stale.result.callId}: ${line}`)
  })
}
