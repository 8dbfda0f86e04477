import {
  type Abortable,
  advance,
  type Context,
  type Counter,
  type Event,
  emptyState,
  hasCode,
  isEvent,
  isMessageEvent,
  type Limits,
  type MessageEvent,
  nodeOf,
  pacer,
  type Session,
  type SessionInfo,
  type SessionState,
  type TokenMeter,
} from '#core'
import { optionsSchema, policyFor } from '#engine-basic'
import { Changes } from './changes.js'
import { Entries, sharedLength } from './entries.js'
import type { Frame, Header, Report } from './report.js'
import { figuresIn, Tally } from './tally.js'

const DEFAULTS = optionsSchema.parse({})
/** How many changes may come between a request and its reply, for the request still to be shown as it was sent. */
const RECENT_STATES = 64

/** Replays a session's log, and gathers all that the page shows of it. It can go on later from where it stopped. */
export class Replay {
  readonly #counter: Counter
  readonly #meter: TokenMeter
  readonly #id: string
  readonly #parent: SessionInfo['parent']
  /** Gives the window for early requests: the command sets the window only after it has imported a transcript. */
  readonly #lastHeader: SessionState['header']
  readonly #entries: Entries
  readonly #changes: Changes
  readonly #tally: Tally
  readonly #frames: Frame[] = []
  readonly #headers: Header[] = []
  readonly #headerIndexes = new WeakMap<SessionState['header'], number>()
  readonly #thresholds: Record<number, number> = {}
  #state = emptyState
  /** The state behind the last request, and the earlier states since its reply. */
  #sent = emptyState
  #recent: SessionState[] = []

  constructor(meter: TokenMeter, { id, state }: Session, parent: SessionInfo['parent']) {
    this.#counter = meter.counter(state)
    this.#meter = meter
    this.#id = id
    this.#parent = parent
    this.#lastHeader = state.header
    this.#tally = new Tally(parent)
    this.#entries = new Entries(this.#counter)
    this.#changes = new Changes(this.#entries, {
      sent: () => this.#sent,
      headerTokens: (each) => {
        const { systemTokens, toolTokens } = this.#headers[this.#headerOf(each)] as Header
        return systemTokens + toolTokens
      },
    })
    this.#headerOf(emptyState)
  }

  /** Reads up to the session's head. It gives the event loop a turn every few milliseconds. */
  async catchUp({ log, state: { head } }: Session, { signal }: Abortable = {}): Promise<void> {
    if (head <= this.#state.head) return
    const pace = pacer(signal)
    for await (const page of log.read({ from: this.#state.head + 1, to: head, signal })) {
      for (const event of page) {
        const nodes = isMessageEvent(event) ? [nodeOf(event)] : []
        await this.#meter.countAhead?.({ ...emptyState, header: this.#lastHeader, nodes }, { signal })
        this.#see(event, this.#state, await advance(log, this.#state, [event], { signal }))
        await pace()
      }
    }
  }

  /** Its lists are this replay's own, and grow when it catches up. */
  get report(): Report {
    return {
      id: this.#id,
      parent: this.#parent,
      encoding: this.#counter.encoding,
      totals: this.#tally.totals,
      thresholds: this.#thresholds,
      calls: this.#changes.calls.all,
      next: this.#frameOf(this.#state),
      open: this.#changes.open(this.#state),
      entries: this.#entries.all,
      headers: this.#headers,
      frames: this.#frames,
      changes: this.#changes.all,
    }
  }

  #see(event: Event, before: SessionState, after: SessionState): void {
    if (after.changedAt === event.seq || after.header !== before.header)
      this.#recent = [...this.#recent.slice(-RECENT_STATES), before]
    // Taken in now and not when first needed, so that the lists do not depend on when a report was asked for.
    this.#headerOf(after)
    if (isMessageEvent(event)) this.#message(event, before, after)
    else if (isEvent(event, 'compaction/start') && event.data.threshold) {
      const window = this.#limits(before)?.window
      if (window) this.#thresholds[window] = event.data.threshold
    }
    const [figures, last] = [figuresIn(event), this.#frames.at(-1)]
    if (figures?.shadow && last) this.#frames.splice(-1, 1, { ...last, usage: undefined, shadowUsage: figures.usage })
    this.#changes.see(event, before, after)
    this.#tally.see(event)
    this.#state = after
  }

  #message(event: MessageEvent, before: SessionState, after: SessionState): void {
    const { surfaceOp, data: message, time } = event
    const staying = surfaceOp !== 'append' && surfaceOp.origin === undefined && new Set(after.nodes)
    const behind = staying ? before.nodes.filter((node) => !staying.has(node)) : undefined
    const reply = this.#entries.add(nodeOf(event), { by: this.#changes.strategy, behind })
    if (surfaceOp !== 'append' || message.role !== 'assistant') return
    // A message or a pass may have landed while the reply was being written, and the model saw neither.
    const { basis = before.head, usage } = message
    const sent = this.#recent.find(({ head }) => head >= basis) ?? before
    this.#frames.push({ ...this.#frameOf(sent), reply, time, usage })
    this.#sent = sent
    this.#recent = []
  }

  #frameOf(state: SessionState): Frame {
    const shared = sharedLength(this.#sent.nodes, state.nodes)
    const added = state.nodes.slice(shared).map(this.#entries.idOf)
    return { head: state.head, shared, added, header: this.#headerOf(state) }
  }

  #headerOf(state: SessionState): number {
    const { header } = state
    const known = this.#headerIndexes.get(header)
    if (known !== undefined) return known
    const limits = this.#limits(state)
    const systemTokens = Math.round(this.#counter.header({ ...header, tools: [] }))
    this.#headerIndexes.set(header, this.#headers.length)
    this.#headers.push({
      model: header.model,
      hostOwned: header.hostOwned,
      ...this.#entries.ofHeader(header),
      systemTokens,
      toolTokens: Math.round(this.#counter.header(header)) - systemTokens,
      window: limits?.window,
      threshold: limits && policyFor(DEFAULTS, header, limits).threshold,
    })
    return this.#headers.length - 1
  }

  #limits({ header }: SessionState): Limits | undefined {
    try {
      return this.#meter.limits({ window: this.#lastHeader.window, ...header }, true)
    } catch (error) {
      if (hasCode(error, 'unknown-model')) return undefined
      throw error
    }
  }
}

export async function reportOf(ctx: Context, id: string, options: Abortable = {}): Promise<Report> {
  const session = await ctx.sessions.get(id, options)
  const replay = new Replay(ctx.tokenMeter, session, (await ctx.sessions.info(id, options))?.parent)
  await replay.catchUp(session, options)
  return replay.report
}
