import {
  type Event,
  type EventOf,
  isEvent,
  isMessageEvent,
  type Node,
  rewroteHistory,
  type SessionState,
  stepsOf,
} from '#core'
import { costOf } from '#gateway'
import { type Entries, sharedLength } from './entries.js'
import type { Change, EntryId, Pass } from './report.js'
import { SummaryCalls } from './summary-calls.js'

type Effect = Pick<Change, 'before' | 'after' | 'gone' | 'made' | 'rewritten'>
type Ending = Pick<Pass, 'outcome' | 'code' | 'reason' | 'measured'>

/** What has been seen of the pass that is under way. */
interface Running {
  readonly start: EventOf<'compaction/start'>
  summary?: EventOf<'compaction/summary'>['data']
  /** The state just before its first replacement. Messages may arrive while its summary is being written. */
  base?: SessionState
  /** The strategy of the copies that follow. */
  strategy?: string
}

/** What the changes need to know of the requests so far. */
export interface Requests {
  /** The state from which the last one was derived. */
  sent(): SessionState
  headerTokens(state: SessionState): number
}

/** Collects the passes, undos, rewinds and other edits of a log, each with what it did to the request. */
export class Changes {
  readonly all: Change[] = []
  readonly calls = new SummaryCalls()
  readonly #entries: Entries
  readonly #requests: Requests
  #running: Running | undefined

  constructor(entries: Entries, requests: Requests) {
    this.#entries = entries
    this.#requests = requests
  }

  get strategy(): string | undefined {
    return this.#running?.strategy
  }

  see(event: Event, before: SessionState, after: SessionState): void {
    this.calls.see(event)
    const running = this.#running
    const edit = (reason: string) => ({ seq: event.seq, end: event.seq, reason, ...this.#effect(before, after) })
    if (isEvent(event, 'compaction/start')) this.#running = { start: event }
    else if (isEvent(event, 'surface/revert')) {
      const { later, to, reason } = event.data
      this.all.push(
        later === 'keep' ? { kind: 'undo', of: to + 1, ...edit(reason) } : { kind: 'rewind', ...edit(reason) },
      )
    } else if (isEvent(event, 'surface/drop-reasoning')) this.all.push({ kind: 'thinking', ...edit(event.data.reason) })
    else if (rewroteHistory(event)) this.all.push({ kind: 'redaction', ...edit('a text was erased') })
    else if (running && isEvent(event, 'compaction/summary')) running.summary = event.data
    else if (running && isEvent(event, 'compaction/prune')) running.strategy = event.data.strategy
    else if (running && isMessageEvent(event) && event.surfaceOp !== 'append') running.base ??= before
    else if (running && isEvent(event, 'compaction/end')) {
      const { outcome, code, reason, tokens } = event.data
      this.all.push(this.#pass(running, { outcome, code, reason, measured: tokens?.before }, after))
      this.calls.claim(callsSince(running))
      this.#running = undefined
    }
  }

  open(state: SessionState): Pass | undefined {
    return this.#running && this.#pass(this.#running, { outcome: 'open', code: 'open', reason: '' }, state)
  }

  #pass(running: Running, ending: Ending, after: SessionState): Pass {
    const { start, summary, base = after } = running
    const { trigger, threshold } = start.data
    const effect = this.#effect(base, after)
    const calls = this.calls.unclaimed(callsSince(running))
    return {
      kind: 'pass',
      seq: start.seq,
      end: after.head,
      trigger,
      threshold,
      ...ending,
      ...effect,
      summarizer: summary && (summary.model ?? summary.summarizer),
      kept: summary && base !== after ? this.#kept(summary, after) : [],
      calls,
      paysAfter: this.#paysAfter(effect, calls),
    }
  }

  #effect(before: SessionState, after: SessionState): Effect {
    const entries = this.#entries
    const shared = sharedLength(before.nodes, after.nodes)
    const [old, fresh] = [before.nodes.slice(shared), after.nodes.slice(shared)]
    const [had, has] = [new Set(old.map(entries.idOf)), new Set(fresh.map(entries.idOf))]
    const common = this.#requests.headerTokens(after) + entries.tokensOf(after.nodes.slice(0, shared))
    // What arrived after the last request was in no cache, and so costs the same with the change as without.
    const sent = this.#requests.sent()
    const wasCached = shared < sharedLength(sent.nodes, before.nodes)
    const isExtra = ({ origin, message }: Node): boolean => origin <= sent.head || message.source === 'checkpoint'
    return {
      before: common + entries.tokensOf(old),
      after: common + entries.tokensOf(fresh),
      gone: [...had].filter((id) => !has.has(id)),
      made: [...has].filter((id) => !had.has(id)),
      rewritten: wasCached ? entries.tokensOf(fresh.filter(isExtra)) : 0,
    }
  }

  #kept({ covers, kept = [] }: NonNullable<Running['summary']>, { nodes, pins }: SessionState): Pass['kept'] {
    const { idOf } = this.#entries
    const covered = new Set(covers)
    const chosenBy = new Map(kept.flatMap(({ rule, steps }) => steps.map((origin) => [origin, rule] as const)))
    const byRule = new Map<string, EntryId[]>(kept.map(({ rule }) => [rule, []]))
    for (const step of stepsOf(nodes)) {
      const { origin, message } = step.first
      if (message.source === 'checkpoint') continue
      const ids = step.nodes.map(idOf)
      const isPinned = step.nodes.some((node) => pins.includes(node.origin))
      const rule = chosenBy.get(origin) ?? (isPinned ? 'pinned' : covered.has(origin) ? 'unnamed' : 'recent')
      const list = byRule.get(rule) ?? []
      for (const id of ids) list.push(id)
      byRule.set(rule, list)
    }
    return [...byRule].flatMap(([rule, entries]) => (entries.length > 0 ? { rule, entries } : []))
  }

  #paysAfter({ before, after, rewritten }: Effect, calls: readonly number[]): number | undefined {
    const priced = (input: number, as: 'cacheRead' | 'cacheWrite'): number => costOf({ input, output: 0, [as]: input })
    const made = calls.flatMap((index) => this.calls.all[index] ?? [])
    if (made.some(({ outcome, usage }) => outcome !== 'failed' && !usage)) return undefined
    const summaries = made.flatMap(({ usage }) => usage ?? []).map(costOf)
    const cost = summaries.reduce((a, b) => a + b, priced(rewritten, 'cacheWrite') - priced(rewritten, 'cacheRead'))
    return before > after && cost > 0 ? Math.ceil(cost / priced(before - after, 'cacheRead')) : undefined
  }
}

/** A draft is written for the next pass that may summarize, which one that cuts a result on arrival never does. */
function callsSince({ start }: Running): number {
  return start.data.trigger === 'arrival' ? start.seq : 0
}
