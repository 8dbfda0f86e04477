import type { Change, EntryId } from '../../src/inspect/report.js'
import { textHolding } from './text.js'
import type { Run, Timeline } from './timeline.js'

/** A message, the system prompt or a tool that holds the text, in any of its versions. */
export interface Hit {
  /** The versions that hold it, oldest first. */
  readonly versions: readonly EntryId[]
  /** The steps whose requests held one of them. It is empty if the text left before any did. */
  readonly runs: readonly Run[]
}

function joined(runs: readonly Run[]): Run[] {
  const all: Run[] = []
  for (const { first, last } of runs.toSorted((a, b) => a.first - b.first)) {
    const open = all.at(-1)
    if (open && first <= open.last + 1) open.last = Math.max(open.last, last)
    else all.push({ first, last })
  }
  return all
}

/** One query's way through a session's entries, which can stop and go on. */
export class Search {
  readonly #pattern: RegExp
  readonly #byKey = new Map<string, EntryId[]>()
  #next: EntryId = 0

  constructor(pattern: RegExp) {
    this.#pattern = pattern
  }

  /** The hits, the newest first; or undefined if `ms` ran out before the last entry. */
  advance(timeline: Timeline, ms = Infinity): Hit[] | undefined {
    const until = performance.now() + ms
    for (; this.#next < timeline.report.entries.length; this.#next++) {
      if (performance.now() > until) return undefined
      const entry = timeline.entry(this.#next)
      if (textHolding(entry, this.#pattern) === undefined) continue
      const versions = this.#byKey.get(entry.key) ?? []
      versions.push(this.#next)
      this.#byKey.set(entry.key, versions)
    }
    return [...this.#byKey.values()]
      .map((versions) => ({ versions, runs: joined(versions.flatMap((id) => timeline.runsOf(id))) }))
      .reverse()
  }
}

/**
 * The change that took the text away after a run, or before any request if there is no run. Of several before one step,
 * it is the last to remove a version that held the text: an earlier one left a copy that still did.
 */
export function causeOfLeaving(timeline: Timeline, { versions }: Hit, run?: Run): Change | undefined {
  const changes = run ? timeline.step(run.last + 1).changes : timeline.changes
  return changes.findLast(({ gone }) => versions.some((id) => gone.includes(id)))
}
