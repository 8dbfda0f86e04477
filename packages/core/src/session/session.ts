import type { Observable } from 'rxjs'
import { type Abortable, mapPaced } from '../base/waiting.js'
import { type Bracket, type BracketOptions, type Decision, runBracket } from '../compaction/bracket.js'
import { deadlineOf } from '../compaction/deadline.js'
import { observedPass } from '../compaction/observed-pass.js'
import { type RecoverOptions, type Recovery, recover } from '../compaction/recovery.js'
import { undoEvent } from '../compaction/revert.js'
import { type HistoryOptions, type HistoryPage, readHistory } from '../log/history.js'
import type { Decide, Journal } from '../log/journal.js'
import { type LogReader, readOriginals, stateAt } from '../log/replay.js'
import { FoldbackError, parse } from '../model/errors.js'
import { type Event, headerEvents, messageEvent, type NewEvent } from '../model/events.js'
import { type Header, headerSchema, updateHeader } from '../model/header.js'
import { checkLimits, paceFor } from '../model/limits.js'
import type { AssistantMessage, Message } from '../model/message.js'
import type { SessionName } from '../model/names.js'
import { checkOutline, type LogExport, type Transcript } from '../model/transcript.js'
import { Observer } from '../observing/observer.js'
import type { Codec } from '../seams/codec.js'
import type { CompactionResult } from '../seams/engine.js'
import type { WithLlm } from '../seams/llm.js'
import { conversationOf } from '../surface/request.js'
import type { SessionState } from '../surface/state.js'
import { HostLog } from './host-log.js'
import { type ImportReport, importLog, importTranscript } from './import.js'
import { checkUnanswered, readyState } from './making-room.js'
import type { SessionDependencies } from './pool.js'
import { mendAfterRefusal } from './refusal.js'
import { type Send, type StepOptions, sending } from './send.js'
import { type Prepared, type PreparedRequest, runStep } from './step-loop.js'
import { type SyncOptions, sync } from './sync.js'
import type { Synced, SyncReport } from './sync-planner.js'

export interface ReplyOptions extends Abortable {
  /** @internal A plugin's own events about the reply, which are appended in the same batch. */
  followedBy?: readonly NewEvent[] | undefined
}

function asEvent(item: Message | NewEvent): NewEvent {
  if (typeof item !== 'object' || item === null || !('role' in item || 'type' in item)) {
    throw new FoldbackError('invalid-event', 'append takes messages or events; userMessage(text) makes a message')
  }
  const event = 'role' in item ? messageEvent(item) : item
  checkLimits(event.data, 'role' in item ? 'the message' : `the event (${item.type})`)
  return event
}

/** One conversation. Any number of workers may have it open at once. */
export class Session {
  readonly id: string
  /** Two tenants may use one id, so only the two together name a session. */
  readonly tenant: string | undefined
  /** @internal The id of the last bracket that was run here, and not by another worker. */
  ownBracket: string | undefined
  readonly #journal: Journal
  /** The very header of the last sync, by which a codec finds the credentials that the log does not hold. */
  #synced: Header | undefined
  readonly #deps: SessionDependencies
  readonly #observer: Observer
  readonly #host: HostLog

  constructor(name: SessionName, journal: Journal, deps: SessionDependencies) {
    this.id = name.id
    this.tenant = name.tenant
    this.#journal = journal
    this.#deps = deps
    this.#observer = new Observer(name, { ...deps, logger: deps.registry.logger })
    this.#host = new HostLog(journal)
  }

  /** @internal */
  get observer(): Observer {
    return this.#observer
  }

  /** @internal */
  get host(): HostLog {
    return this.#host
  }

  /** @internal */
  get maxWaitMs(): number {
    return this.#deps.maxWaitMs
  }

  /** As of the last read or write by this process. It is immutable. */
  get state(): SessionState {
    return this.#journal.state
  }

  get log(): LogReader {
    return this.#journal.log
  }

  /** Every event committed after `state.head`, by any process, in order and without gaps. */
  get events$(): Observable<Event> {
    return this.#journal.events$
  }

  /** Catches up with other writers. */
  refresh(options?: Abortable): Promise<SessionState> {
    return this.#journal.refresh(options)
  }

  /** Appends messages, or a plugin's own events, as one atomic batch. */
  async append(
    items: Message | NewEvent | readonly (Message | NewEvent)[],
    options?: Abortable,
  ): Promise<readonly Event[]> {
    const given = [items].flat()
    return this.transact(() => mapPaced(given, asEvent, paceFor(given)), options)
  }

  /** Appends events that depend on the state, at exactly the state that `decide` saw. */
  transact(decide: Decide, options?: Abortable): Promise<readonly Event[]> {
    return this.#journal.transact(decide, options)
  }

  /** Sets fields of the header from here on, and declares the tools of plugins. It logs nothing if nothing changes. */
  async setHeader(changes: Header, options?: Abortable): Promise<void> {
    checkLimits(changes, 'the header')
    const fields = parse(headerSchema, changes, 'bad-options', `the header of session "${this.id}"`)
    // Whoever sets a window overrules what a refusal has taught.
    const given = fields.window ? { learnedWindow: undefined, ...fields } : fields
    const { declareTools } = this.#deps
    await this.transact(async ({ header }) => {
      const [next = header] = await this.#journal.eraser.each([declareTools(updateHeader(header, given))], options)
      return headerEvents(header, next)
    }, options)
  }

  /**
   * For a host that owns its array: takes the whole history, appends what is new, and takes back what the host has
   * edited or dropped. The array may be one that Foldback rendered. It fails with `session-mismatch` on another conversation.
   */
  async sync(messages: readonly Message[], options: SyncOptions = {}): Promise<SyncReport> {
    await this.refresh(options)
    const { history, ...report } = (await sync(this, this.#deps.declareTools, messages, {
      header: options.header,
      signal: options.signal,
    })) as Synced
    this.#synced = options.header ?? this.#synced
    return { ...report, origins: history.map(({ origins }) => origins.at(-1)) }
  }

  /** Compacts if need be, sends the request, and appends the reply. After an overflow it compacts and tries again. */
  step<Body>(codec: Codec<Body>, send: Send<Body>, options: StepOptions = {}): Promise<AssistantMessage> {
    let basis: number | undefined
    const prepare = async (startedAt: number): Promise<Prepared<Body>> => {
      if (basis !== undefined) checkUnanswered(this.id, this.state, basis)
      const { deadline = deadlineOf(this, startedAt) } = options
      const request = await this.prepare(codec, { ...options, deadline })
      basis = request.basis
      return { session: this, request, record: (reply) => this.appendReply(reply, request.basis, options) }
    }
    return runStep(prepare, sending(this, codec, send, options), options)
  }

  /** The first part of a step: closes open calls, runs the `agent/pre-step` hooks, and derives a request that fits. */
  async prepare<Body>(codec: Codec<Body>, options: WithLlm = {}): Promise<PreparedRequest<Body>> {
    const operation = { name: 'foldback.prepare', duration: 'foldback.prepare.duration' } as const
    const state = await this.#observer.trace(operation, () => readyState(this, this.#deps, options))
    const conversation = conversationOf(state)
    const endsWithReply = (conversation.messages.at(-1)?.role ?? 'assistant') === 'assistant'
    const written = codec.request(conversation)
    const body = (this.#synced && codec.authorize?.(written, this.#synced)) ?? written
    return { body, basis: state.head, endsWithReply }
  }

  /** The last part of a step. It fails with `reply-conflict` if another reply has landed since `basis`. */
  async appendReply(reply: AssistantMessage, basis: number, options: ReplyOptions = {}): Promise<AssistantMessage> {
    checkLimits(reply, 'the reply')
    const message = { ...reply, basis }
    const meter = this.#deps.registry.optional('tokenMeter')
    await this.transact((state) => {
      checkUnanswered(this.id, state, basis)
      // The estimate must be of the request that was sent, so there is none if the surface has changed since.
      const estimate = reply.usage && state.changedAt <= basis ? meter?.estimate?.(state) : undefined
      return [messageEvent({ ...message, estimate }), ...(options.followedBy ?? [])]
    }, options)
    return message
  }

  /**
   * Runs the `agent/request-error` hooks. True if the surface has shrunk, so that another try makes sense.
   * `retries` is how often this step has been tried again already.
   */
  async requestFailed(error: unknown, { retries = 0, ...step }: WithLlm & { retries?: number } = {}): Promise<boolean> {
    if (retries >= this.#deps.overflowRetries || step.signal?.aborted) return false
    return mendAfterRefusal(error, this, this.#deps, step)
  }

  /** The state as of the event `at`, by default the last. */
  async stateAt(at: number | undefined, options: Abortable = {}): Promise<SessionState> {
    const now = await this.refresh(options)
    if (at === undefined) return now
    if (Number.isInteger(at) && at >= 0 && at <= now.head) return stateAt(this.log, at, options)
    throw new FoldbackError('not-found', `session "${this.id}" has no event ${at}; its last is ${now.head}`)
  }

  /** The request that the log gives, now or as of the event `at`. It runs no plugin and writes nothing. */
  async replay<Body>(codec: Codec<Body>, { at, signal }: Abortable & { at?: number | undefined } = {}): Promise<Body> {
    return codec.request(conversationOf(await this.stateAt(at, { signal })))
  }

  /** The host's messages as they arrived, as if nothing had been compacted. */
  async originals({ at, signal }: Abortable & { at?: number | undefined } = {}): Promise<Message[]> {
    const nodes = await readOriginals(this.log, { to: at, signal })
    return nodes.map(({ message }) => message).filter(({ source }) => source !== 'engine')
  }

  /** The same for a UI: with ids and times, a page at a time, from the newest backwards. */
  async history(options: HistoryOptions = {}): Promise<HistoryPage> {
    return readHistory(this.log, await this.refresh({ signal: options.signal }), options)
  }

  /** Stores what this session does not yet hold of a transcript, or of another session's exported events. */
  async import(source: Transcript | LogExport, options: Abortable = {}): Promise<ImportReport> {
    checkOutline(source)
    await this.refresh(options)
    const { eraser } = this.#journal
    if ('events' in source) {
      const events = await eraser.events(source.events, { ...options, keepsRefs: true })
      return importLog(this, { ...source, events }, options)
    }
    const entries = await eraser.each(source.entries, options)
    return importTranscript(this, { ...source, entries }, this.#deps.declareTools, options)
  }

  /** For engines: runs `work` under the session's lock, and commits what it decides. */
  compact(
    options: BracketOptions,
    work: (bracket: Bracket) => Decision | Promise<Decision>,
  ): Promise<CompactionResult> {
    const { registry, ...deps } = this.#deps
    const held = { ...deps, session: this, journal: this.#journal, meter: registry.optional('tokenMeter') }
    const noted: typeof work = (bracket) => {
      this.ownBracket = this.state.bracket?.id
      return work(bracket)
    }
    return observedPass(this.#observer, options, noted, (observed) => runBracket(held, options, observed))
  }

  /** Finishes a compaction that a crash left half done. Opening and stepping do this by themselves. */
  recover(options: RecoverOptions = {}): Promise<Recovery | undefined> {
    return recover(this.id, this.#journal, { ...options, leaseMs: this.#deps.leaseMs })
  }

  /** Keeps the message that arrived at `origin`, with its step, out of every compaction. */
  async pin(origin: number, { pinned = true, signal }: Abortable & { pinned?: boolean } = {}): Promise<void> {
    await this.refresh({ signal })
    await this.append({ type: 'surface/pin', data: { origin, pinned } }, { signal })
  }

  /** Takes back the last compaction that still stands, and keeps the messages that came after it. */
  async undo(options: Abortable = {}): Promise<void> {
    await this.recover(options)
    await this.transact(async (state) => [await undoEvent(this.log, state, options)], options)
  }
}
