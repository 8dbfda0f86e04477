import {
  advance,
  type Context,
  type Counter,
  type Event,
  emptyState,
  type Header,
  hasCode,
  isEvent,
  isMessageEvent,
  type Message,
  type Node,
  nodeOf,
  type Session,
  type SessionState,
  type Summary,
  type TokenMeter,
} from '#core'
import { optionsSchema, policyFor } from '#engine-basic'
import { signal } from '../interrupt.js'
import { KINDS, sharesOf, type TokenShare } from '../token-kinds.js'
import { entryOf, headerParts } from './entries.js'
import type { Entry, Frame, Pass, Report } from './report.js'

const NO_CALLS: Pass['summary'] = { calls: 0, input: 0, output: 0 }

function sharedLength(before: readonly Node[], after: readonly Node[]): number {
  const differs = after.findIndex((node, position) => node.seq !== before[position]?.seq)
  return differs < 0 ? after.length : differs
}

/** Collects the page's data from each event of a replay, with the states before and after it. */
class ReportBuilder {
  readonly entries: Entry[] = []
  readonly frames: Frame[] = []
  readonly passes: Pass[] = []
  readonly headers: Header[] = []
  /** The thresholds that compactions recorded, by the window that they were for. */
  readonly thresholds = new Map<number | undefined, number>()
  readonly #shares = new WeakMap<Message, TokenShare[]>()
  #shown: readonly Node[] = []
  #beforePass: readonly Node[] = []
  #calls = NO_CALLS

  constructor(
    readonly meter: TokenMeter,
    readonly counter: Counter,
    /** Gives the window for early requests: the command sets the window only after it has imported a transcript. */
    readonly finalHeader: Header,
  ) {}

  see(event: Event, before: SessionState, after: SessionState): void {
    if (isMessageEvent(event)) {
      const node = nodeOf(event)
      const replaces = event.surfaceOp !== 'append' && event.surfaceOp.origin === undefined
      this.entries.push(entryOf(node, this.counter, replaces ? this.#removedOrigins(before, after) : undefined))
      if (event.surfaceOp === 'append' && node.message.role === 'assistant') this.frame(before, event.seq)
      if (event.surfaceOp !== 'append' && !before.bracket?.replaced) this.#beforePass = before.nodes
    } else if (isEvent(event, 'compaction/start')) {
      if (event.data.threshold) this.thresholds.set(this.limits(before.header)?.window, event.data.threshold)
    } else if (isEvent(event, 'compaction/draft') || isEvent(event, 'compaction/summary')) {
      this.#countSummaryCall(event.data)
    } else if (isEvent(event, 'compaction/end')) {
      this.#pass(
        { ...event.data, trigger: before.bracket?.trigger ?? '' },
        before.bracket?.replaced ? this.#beforePass : after.nodes,
        after,
      )
    } else if (isEvent(event, 'surface/revert')) {
      const trigger = event.data.later === 'keep' ? 'undo' : 'rewind'
      this.#pass({ trigger, outcome: 'committed', reason: event.data.reason }, before.nodes, after)
    }
  }

  frame({ nodes, header }: SessionState, reply?: number): void {
    const tokens = KINDS.map((_, index) => (index === 0 ? this.counter.header(header) : 0))
    for (const { message } of nodes) {
      const shares = this.#shares.get(message) ?? sharesOf(message, this.counter)
      this.#shares.set(message, shares)
      for (const share of shares) {
        const index = KINDS.indexOf(share.kind)
        tokens[index] = (tokens[index] ?? 0) + share.tokens
      }
    }
    if (this.headers.at(-1) !== header) this.headers.push(header)
    const shared = sharedLength(this.#shown, nodes)
    const added = nodes.slice(shared).map(({ seq }) => seq)
    this.frames.push({ shared, added, tokens: tokens.map(Math.round), header: this.headers.length - 1, reply })
    this.#shown = nodes
  }

  limits(header: Header): ReturnType<TokenMeter['limits']> | undefined {
    try {
      return this.meter.limits({ window: this.finalHeader.window, ...header })
    } catch (error) {
      if (hasCode(error, 'unknown-model')) return undefined
      throw error
    }
  }

  #removedOrigins(before: SessionState, after: SessionState): number[] {
    const staying = new Set(after.nodes)
    return before.nodes.filter((node) => !staying.has(node)).map(({ origin }) => origin)
  }

  #countSummaryCall({ recipe, draft, usage }: Summary): void {
    if (!recipe || draft) return
    const { calls, input, output } = this.#calls
    this.#calls = { calls: calls + 1, input: input + (usage?.input ?? 0), output: output + (usage?.output ?? 0) }
  }

  #pass(
    { trigger, outcome, reason }: Pick<Pass, 'trigger' | 'outcome' | 'reason'>,
    before: readonly Node[],
    { nodes }: SessionState,
  ): void {
    const size = (some: readonly Node[]): number =>
      Math.round(some.reduce((sum, { message }) => sum + this.counter.message(message), 0))
    const rewritten = size(nodes.slice(sharedLength(before, nodes)))
    this.passes.push({
      frame: this.frames.length,
      trigger,
      outcome,
      reason,
      saved: size(before) - size(nodes),
      rewritten,
      summary: this.#calls,
    })
    this.#calls = NO_CALLS
  }
}

/** Replays a session, and gathers all that the page shows of it. */
export async function buildReport({ tokenMeter: meter }: Context, session: Session): Promise<Report> {
  const last = session.state
  const builder = new ReportBuilder(meter, meter.counter(last), last.header)
  let state = emptyState
  for await (const page of session.log.read({ to: last.head, signal })) {
    for (const event of page) {
      const after = await advance(session.log, state, [event], { signal })
      builder.see(event, state, after)
      state = after
    }
  }
  builder.frame(state)

  const { entries, passes, headers, thresholds, counter } = builder
  const lines = headers.map((header) => {
    const limits = builder.limits(header)
    const threshold =
      limits && (thresholds.get(limits.window) ?? policyFor(optionsSchema.parse({}), header, limits).threshold)
    return { window: limits?.window, threshold }
  })
  return {
    session: session.id,
    model: last.header.model,
    encoding: counter.encoding,
    kinds: KINDS,
    thresholdLogged: thresholds.size > 0,
    headers: headers.map(headerParts),
    frames: builder.frames.map((frame) => ({ ...frame, ...lines[frame.header] })),
    entries,
    passes,
  }
}
