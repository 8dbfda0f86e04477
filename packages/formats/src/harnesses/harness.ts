import {
  type Fields,
  type Header,
  hasCode,
  type LogExport,
  type Message,
  type NativeCompaction,
  type ToolSpec,
  type Transcript,
  type TranscriptEntry,
  type Usage,
} from '#core'
import { badInput } from '../content.js'
import { asCount, asFields, asText, defined } from '../json.js'
import type { Tally } from '../tally.js'

/** Reads the files that a harness keeps around a transcript. One that is missing or out of bounds gives nothing. */
export interface Nearby {
  /** The transcript's own real path. */
  readonly path: string
  /** The paths of a folder's files. With `deep`, also those of its subfolders. */
  list(folder: string, deep: boolean): Promise<string[]>
  text(path: string): Promise<string | undefined>
  records(path: string, take: (record: Fields) => void): Promise<void>
}

/** Takes a file's records as they are parsed, and keeps only what the transcript needs of them. */
export interface RecordReader {
  add(record: Fields, line: number): void
  finish(nearby: Nearby | undefined): Transcript | LogExport | Promise<Transcript | LogExport>
}

/** A program that records its sessions as JSON Lines. */
export interface Harness {
  readonly format: string
  /** True of a record that no other program writes. */
  recognises(record: Fields): boolean
  reader(tally: Tally): RecordReader
}

export const ABANDONED_MESSAGES = 'messages on abandoned branches left out'
export const TORN_COMPACTION = 'compactions that never finished'

/** Reads one record. A malformed one is skipped with a warning, so that the rest of the session is still read. */
export function leniently<T>(tally: Tally, read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (!hasCode(error, 'bad-input')) throw error
    tally.add('malformed records left out')
    return undefined
  }
}

/** For a harness whose file opens with a record of its session. It may repeat that record, but not hold another's. */
export function checkOneSession(known: Fields | undefined, record: Fields, line: number): void {
  if (known && known.id !== record.id) throw badInput(`line ${line}: a second session begins here`)
}

/** A tool that a harness recorded, unless it has no name. */
export function recordedTool(name: unknown, description: unknown, schema: unknown): ToolSpec[] {
  return typeof name === 'string'
    ? [defined({ name, description: asText(description), parameters: asFields(schema) })]
    : []
}

/** Milliseconds since 1970, given as a number or as an ISO date. */
export function timeOf(value: unknown): number | undefined {
  return asCount(typeof value === 'string' ? Date.parse(value) : value)
}

/** For a harness that counts cached input apart from the rest. Zeros mean that the provider reported nothing. */
export function disjointUsage(counts: { [Key in keyof Usage]: unknown }): Usage | undefined {
  const [fresh = 0, cacheRead, cacheWrite] = [counts.input, counts.cacheRead, counts.cacheWrite].map(asCount)
  const input = asCount(fresh + (cacheRead ?? 0) + (cacheWrite ?? 0))
  const output = asCount(counts.output) ?? 0
  return input ? defined({ input, output, cacheRead, cacheWrite, reasoning: asCount(counts.reasoning) }) : undefined
}

/** Collects the entries of a transcript. */
export class Recorder {
  readonly entries: TranscriptEntry[] = []
  #header: Header = {}
  #hasMessage = false

  constructor(
    private readonly format: string,
    private readonly tally: Tally,
  ) {}

  /** The position of the next entry. */
  get position(): number {
    return this.entries.length
  }

  /** Records the fields that are set, if they have changed. */
  header(fields: Header, time: number | undefined): void {
    const known: Fields = this.#header
    const differs = ([key, value]: [string, unknown]): boolean =>
      value !== undefined && value !== known[key] && JSON.stringify(value) !== JSON.stringify(known[key])
    const changes = Object.entries(fields).filter(differs)
    if (changes.length === 0) return
    const header: Header = Object.fromEntries(changes)
    this.#header = { ...this.#header, ...header }
    this.entries.push(defined({ kind: 'header', header, time }))
  }

  /** Returns the message's position. */
  message(message: Message, time: number | undefined): number {
    this.#hasMessage = true
    return this.entries.push(defined({ kind: 'message', message, time })) - 1
  }

  /** Records a compaction. If the file lacks the messages that it replaced, its summary is recorded as a message. */
  compaction(compaction: Omit<NativeCompaction, 'kind'>, time: number | undefined): void {
    if (compaction.torn) this.tally.add(TORN_COMPACTION)
    const replacesSome = this.#hasMessage && (compaction.through ?? 0) >= 0
    if (replacesSome || compaction.torn) this.entries.push(defined({ kind: 'compaction', ...compaction, time }))
    else this.message(compaction.message, time)
  }

  /** Takes back the entries from `position` on, except that the header stays as it now is. */
  rewind(position: number): void {
    const dropped = this.entries.splice(position)
    this.tally.add(ABANDONED_MESSAGES, dropped.filter(({ kind }) => kind === 'message').length)
    if (dropped.some(({ kind }) => kind === 'header')) this.entries.push({ kind: 'header', header: this.#header })
  }

  transcript(): Transcript {
    return { format: this.format, entries: this.entries, warnings: this.tally.lines() }
  }
}
