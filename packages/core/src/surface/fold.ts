import { isDeepStrictEqual } from 'node:util'
import { isCacheMark, isDeferredTool } from '#dialects'
import { FoldbackError, hasCode } from '../model/errors.js'
import {
  checkUnderstood,
  type Event,
  type EventOf,
  isKnown,
  type KnownEvent,
  type MessageEvent,
  type NewEvent,
  rewroteHistory,
  stamp,
} from '../model/events.js'
import { isFence } from '../model/format-1.js'
import type { Header } from '../model/header.js'
import type { Node } from '../model/pairing.js'
import {
  asDraft,
  type Draft,
  endsOn,
  type OpenBracket,
  type Projection,
  projected,
  type SessionState,
} from './state.js'
import { nodeOf, SurfaceEditor } from './surface.js'
import { withoutReasoningThrough } from './thinking.js'

const MAX_DRAFTS = 64
/** A checkpoint outdates the drafts of its own branch. This many of other branches stay, in case the host returns. */
const MAX_DRAFTS_ELSEWHERE = 4

export interface FoldOptions {
  /** The nodes that a revert among the events brings back, by seq. */
  readonly recalled?: ReadonlyMap<number, Node>
  readonly projections?: readonly Projection[]
}

/** The state after `events`. It is pure. It fails with `invalid-event` or `newer-format` on one that it cannot apply. */
export function fold(state: SessionState, events: readonly Event[], options: FoldOptions = {}): SessionState {
  const folding = new Folding(state, options)
  for (const event of events) {
    try {
      folding.apply(event)
    } catch (error) {
      if (!hasCode(error, 'invalid-event')) throw error
      throw new FoldbackError('invalid-event', `event ${event.seq} (${event.type}): ${error.message}`)
    }
  }
  return folding.result()
}

/** The state that `events` would give. Nothing is written to the log. */
export function dryRun(state: SessionState, events: readonly NewEvent[]): SessionState {
  return events.length === 0 ? state : fold(state, stamp(events, state.head, 0))
}

/** The system prompt and the tools as the model reads them: with no cache marks, and no tool that waits for a search. */
function promptOf({ system = [], tools = [] }: Header): unknown {
  const shown = tools.filter(({ native }) => !isDeferredTool(native?.sent))
  const specs = shown.map(({ native, ...spec }) => [
    spec,
    Object.fromEntries(Object.entries(native?.sent ?? {}).filter(([key]) => !isCacheMark(key))),
  ])
  return [typeof system === 'string' ? [system] : system.map(({ text }) => text), specs]
}

class Folding {
  readonly #state: { -readonly [Key in keyof SessionState]: SessionState[Key] }
  readonly #options: FoldOptions
  #editor: SurfaceEditor | undefined

  constructor(state: SessionState, options: FoldOptions) {
    this.#state = { ...state }
    this.#options = options
  }

  get #surface(): SurfaceEditor {
    this.#editor ??= new SurfaceEditor(this.#state)
    return this.#editor
  }

  result(): SessionState {
    const { nodes, open } = this.#editor ?? this.#state
    return { ...this.#state, nodes, open }
  }

  apply(event: Event): void {
    const state = this.#state
    if (event.seq !== state.head + 1) throw new FoldbackError('invalid-event', `it cannot follow event ${state.head}`)
    if (isKnown(event)) this.#applyKnown(event)
    else checkUnderstood(event)
    state.head = event.seq
    for (const projection of this.#options.projections ?? []) {
      const before = projected(state, projection)
      const after = projection.apply(before, event)
      if (after !== before) state.projections = { ...state.projections, [projection.name]: after }
    }
  }

  #applyKnown(event: KnownEvent): void {
    const state = this.#state
    switch (event.type) {
      case 'user/message':
      case 'assistant/message':
      case 'tool/result':
        this.#place(event)
        break
      case 'request/header':
        if (!isDeepStrictEqual(promptOf(state.header), promptOf(event.data))) {
          state.changedAt = state.rewrittenAt = event.seq
        }
        state.header = event.data
        break
      case 'compaction/start': {
        if (state.bracket) throw new FoldbackError('invalid-event', `compaction ${state.bracket.id} is still open`)
        const { surface: _surface, ...start } = event.data
        state.bracket = { ...start, seq: event.seq }
        break
      }
      case 'compaction/summary': {
        state.bracket = { ...this.#bracket(event.data.id), summary: event.data }
        // The summary is also kept as a draft, so that it is not paid for again if the bracket is interrupted.
        this.#addDraft(asDraft(event.data))
        break
      }
      case 'compaction/prune':
        if (!isFence(event)) this.#bracket(event.data.id)
        break
      case 'compaction/end': {
        const { trigger, cause } = this.#bracket(event.data.id)
        state.lastBracket = { ...event.data, trigger, cause, seq: event.seq, time: event.time }
        state.bracket = undefined
        if (event.data.outcome === 'committed' && trigger !== 'arrival') state.undoneAt = -1
        break
      }
      case 'compaction/draft':
        this.#addDraft(event.data)
        break
      case 'surface/pin':
        this.#pin(event)
        break
      case 'surface/revert':
        this.#revert(event)
        break
      case 'surface/drop-reasoning':
        state.reasoningDroppedThrough = Math.max(state.reasoningDroppedThrough, event.data.through)
        state.changedAt = state.rewrittenAt = event.seq
        this.#surface.reset(this.#surface.nodes.map((node) => this.#withoutDroppedReasoning(node)))
        break
      case 'surface/redact':
        if (event.data.recognizer) state.redactions = [...(state.redactions ?? []), event.data]
        if (rewroteHistory(event)) state.redactedAt = state.editedAt = state.changedAt = state.rewrittenAt = event.seq
        break
      case 'assistant/chunk':
        break
    }
  }

  #place(event: MessageEvent): void {
    const state = this.#state
    const { seq, data, surfaceOp } = event
    const node = this.#withoutDroppedReasoning(nodeOf(event))
    if (surfaceOp === 'append') {
      this.#surface.append(node)
      if (data.role === 'assistant') {
        // The surface changed while this reply was being written, so its usage and thinking are of another history.
        if (data.basis !== undefined && data.basis < state.changedAt) state.rewrittenAt = seq
        state.answeredAt = seq
      }
    } else {
      if (surfaceOp.origin === undefined) {
        const ofOtherBranches = state.drafts.filter((draft) => !endsOn(this.#surface, draft))
        this.#surface.replace(node, surfaceOp, state.pins)
        state.rewrittenAt = seq
        state.drafts = ofOtherBranches.slice(-MAX_DRAFTS_ELSEWHERE)
      } else {
        const position = this.#surface.shorten(node, surfaceOp, state.pins)
        const lastReply = this.#surface.nodes.findLastIndex(({ message }) => message.role === 'assistant')
        if (position <= lastReply) state.rewrittenAt = seq
      }
      state.editedAt = seq
      state.bracket &&= { ...state.bracket, replaced: true }
    }
    state.changedAt = seq
  }

  #pin({ seq, data: { origin, pinned } }: EventOf<'surface/pin'>): void {
    if (pinned && !this.#surface.nodes.some((node) => node.origin === origin)) {
      throw new FoldbackError('invalid-event', `node ${origin} is not on the surface`)
    }
    const others = this.#state.pins.filter((pin) => pin !== origin)
    this.#state.pins = pinned ? [...others, origin] : others
    this.#state.editedAt = seq
  }

  #revert({ seq, data }: EventOf<'surface/revert'>): void {
    const state = this.#state
    const before = this.#surface.nodes
    state.reasoningDroppedThrough = data.reasoningDroppedThrough ?? state.reasoningDroppedThrough
    const nodes = data.surface.map((wanted) => {
      const node = wanted < seq && this.#options.recalled?.get(wanted)
      if (!node) throw new FoldbackError('invalid-event', `event ${wanted} is not an earlier message`)
      return this.#withoutDroppedReasoning(node)
    })
    this.#surface.reset(nodes)
    // A revert that only takes messages off the end changes nothing that the remaining replies saw.
    if (nodes.some((node, position) => node.seq !== before[position]?.seq)) state.rewrittenAt = seq
    state.changedAt = state.editedAt = seq
    // Drafts outlast a rewind. Each names the messages that it covers, so it is used only on a branch that has them.
    if (data.later === 'drop') state.answeredAt = seq
    else [state.undoneAt, state.drafts] = [seq, []]
  }

  #withoutDroppedReasoning(node: Node): Node {
    return withoutReasoningThrough(node, this.#state.reasoningDroppedThrough)
  }

  #addDraft(draft: Draft): void {
    this.#state.drafts = [...this.#state.drafts, draft].slice(-MAX_DRAFTS)
  }

  #bracket(id: string): OpenBracket {
    const { bracket } = this.#state
    if (bracket?.id !== id) throw new FoldbackError('invalid-event', `compaction ${id} is not open`)
    return bracket
  }
}
