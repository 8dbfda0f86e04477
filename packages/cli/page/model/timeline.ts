import type { Change, Entry, EntryId, Frame, Header, Pass, Report } from '../../src/inspect/report.js'
import { figure, sum } from './format.js'

export const KINDS = ['system and tools', 'user', 'assistant', 'arguments', 'results', 'checkpoints'] as const

const KIND_OF: Record<Entry['who'], number> = {
  system: 0,
  tool: 0,
  user: 1,
  harness: 1,
  foldback: 1,
  assistant: 2,
  result: 4,
  error: 4,
  checkpoint: 5,
}
const ARGUMENTS = 3

/** A request, with what follows from all before it. The last is the one that would be sent next. */
export interface Step {
  readonly index: number
  readonly frame: Frame
  readonly header: Header
  /** In the order of {@link KINDS}. */
  readonly kinds: readonly number[]
  readonly tokens: number
  /** The tokens of the messages with which both it and the request before begin. */
  readonly sharedTokens: number
  /** The first message of the request before that is no longer in its place. */
  readonly displaced: EntryId | undefined
  /** What was done to the history since the request before. */
  readonly changes: readonly Change[]
}

/** A stretch of steps, with both ends included. */
export interface Run {
  readonly first: number
  last: number
}

/** A report, read once from start to end, so that any step can then be asked about at once. */
export class Timeline {
  readonly steps: Step[] = []
  /** The changes, with the pass that is still open. */
  readonly changes: readonly Change[]
  readonly #runs: Run[][] = []
  readonly #stepAfter = new Map<Change, number>()
  readonly #undos = new Map<number, Change>()

  constructor(readonly report: Report) {
    const frames = [...report.frames, report.next]
    this.changes = report.open ? [...report.changes, report.open] : report.changes
    const messages: EntryId[] = []
    const kinds = KINDS.map(() => 0)
    const weigh = (ids: readonly EntryId[], sign: number): void => {
      for (const id of ids) {
        const { who, tokens, calls = [] } = this.entry(id)
        const args = sum(calls.map(([, size]) => size))
        kinds[ARGUMENTS] = (kinds[ARGUMENTS] ?? 0) + sign * args
        kinds[KIND_OF[who]] = (kinds[KIND_OF[who]] ?? 0) + sign * (tokens - args)
      }
    }
    let [previous, seen]: [Header | undefined, number] = [undefined, 0]
    for (const [index, frame] of frames.entries()) {
      const header = report.headers[frame.header] as Header
      const left = messages.splice(frame.shared)
      weigh(left, -1)
      const sharedTokens = sum(kinds)
      weigh(frame.added, 1)
      for (const id of frame.added) messages.push(id)
      this.#track(index, left, frame.added)
      if (header !== previous) this.#track(index, previous ? entriesOf(previous) : [], entriesOf(header))
      previous = header

      const changes: Change[] = []
      for (let change = this.changes[seen]; change && change.end <= frame.head; change = this.changes[++seen]) {
        changes.push(change)
        this.#stepAfter.set(change, index)
        if (change.kind === 'undo') this.#undos.set(change.of, change)
      }
      const all = kinds.with(0, header.systemTokens + header.toolTokens)
      this.steps.push({ index, frame, header, kinds: all, tokens: sum(all), sharedTokens, displaced: left[0], changes })
    }
  }

  /** The index of the request that would be sent next. */
  get next(): number {
    return this.report.frames.length
  }

  step(index: number): Step {
    return this.steps[Math.max(0, Math.min(this.next, index))] as Step
  }

  entry(id: EntryId): Entry {
    return this.report.entries[id] as Entry
  }

  tokensOf(ids: readonly EntryId[]): number {
    return sum(ids.map((id) => this.entry(id).tokens))
  }

  nameOf(index: number): string {
    return index === this.next ? 'the next request' : `step ${figure(index + 1)}`
  }

  messagesAt(index: number): EntryId[] {
    const messages: EntryId[] = []
    for (const { frame } of this.steps.slice(0, index + 1)) {
      messages.length = frame.shared
      for (const id of frame.added) messages.push(id)
    }
    return messages
  }

  /** The steps whose requests held this very version. */
  runsOf(id: EntryId): readonly Run[] {
    return this.#runs[id] ?? []
  }

  stepAfter(change: Change): number {
    return this.#stepAfter.get(change) ?? this.next
  }

  undoOf({ seq }: Pass): Change | undefined {
    return this.#undos.get(seq)
  }

  thresholdOf({ window = 0, threshold }: Header): number | undefined {
    return this.report.thresholds[window] ?? threshold
  }

  /** A run lasts to the end until something ends it. What leaves and comes back within one step has never left. */
  #track(index: number, left: readonly EntryId[], added: readonly EntryId[]): void {
    for (const id of left) (this.#runs[id]?.at(-1) as Run).last = index - 1
    for (const id of added) {
      const runs = this.#runs[id] ?? []
      const run = runs.at(-1)
      if (run && run.last >= index - 1) run.last = this.next
      else runs.push({ first: index, last: this.next })
      this.#runs[id] = runs
    }
  }
}

export function entriesOf({ system, tools }: Header): EntryId[] {
  return [...system, ...tools]
}
