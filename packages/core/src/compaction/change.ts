import { FoldbackError } from '../model/errors.js'
import { type EventData, messageEvent, type Summary } from '../model/events.js'
import type { Block, UserMessage } from '../model/message.js'
import { type Node, stepsOf } from '../model/pairing.js'
import type { CompactOptions } from '../seams/engine.js'
import type { Counter } from '../seams/meter.js'
import type { Prune } from '../seams/pruner.js'
import { dryRun } from '../surface/fold.js'
import { settled } from '../surface/request.js'
import type { SessionState } from '../surface/state.js'
import { type Span, stepsInSpan } from '../surface/surface.js'

export interface Checkpoint {
  readonly span: Span
  /** Takes the span's place on the surface. */
  readonly message: UserMessage
  readonly summary: Summary
  /** Which keep rule chose which steps. It is only logged, for whoever asks why they stayed. */
  readonly kept?: EventData<'compaction/summary'>['kept']
}

/** What one compaction does to the surface. */
export interface Change {
  readonly checkpoint?: Checkpoint | undefined
  /** Of several for one node, the last counts. Those for nodes that the checkpoint shadows are left out. */
  readonly prunes?: readonly Prune[] | undefined
}

export type CommitEvent = EventData<'compaction/summary'>['batch'][number]

/** The nodes of a span, and those of them that leave the surface. */
export function nodesInSpan(nodes: readonly Node[], span: Span): { covered: Node[]; shadowed: Node[] } {
  const covered = stepsInSpan(nodes, span).flatMap((step) => step.nodes)
  const keep = new Set(span.keep)
  return { covered, shadowed: covered.filter(({ seq }) => !keep.has(seq)) }
}

/** The same by their origins, as a summary records them. */
export function originsInSpan(nodes: readonly Node[], span: Span): { covers: number[]; shadows: number[] } {
  const { covered, shadowed } = nodesInSpan(nodes, span)
  return { covers: covered.map(({ origin }) => origin), shadows: shadowed.map(({ origin }) => origin) }
}

/**
 * Origins of the steps that no compaction may shadow: pinned ones, the newest if it still waits for a result,
 * and the provider's own last compaction, which only the provider can read.
 */
export function heldSteps({ nodes, pins, open }: SessionState): Set<number> {
  const steps = pins.length > 0 ? stepsOf(nodes) : []
  const pinned = steps.filter((step) => step.nodes.some(({ origin }) => pins.includes(origin)))
  const held = new Set(pinned.map(({ first }) => first.origin))
  // A reply always opens its step, and so does a provider's compaction.
  const newest = nodes.findLast(({ message }) => message.role === 'assistant')
  if (newest && open.some(({ step }) => step === newest.origin)) held.add(newest.origin)
  const compacted = nodes.findLast(({ message }) => message.blocks.some(isCompaction))
  return compacted ? held.add(compacted.origin) : held
}

function isCompaction(block: Block): boolean {
  return block.type === 'opaque' && block.compaction === true
}

/** An engine's span, corrected so that it keeps every held step, and keeps or drops ignored steps as the caller asked. */
export function respectingHolds(state: SessionState, span: Span, options: CompactOptions = {}): Span {
  const { ignore = [], dropIgnored = false } = options
  const own = new Set(stepsInSpan(state.nodes, span).map(({ first }) => first.seq))
  const positionOf = (seq: number): number => state.nodes.findIndex((node) => node.seq === seq)
  const dropped = dropIgnored ? stepsOf(state.nodes).findLast(({ first }) => ignore.includes(first.origin)) : undefined
  const last = dropped?.nodes.at(-1)?.seq ?? span.end
  const end = positionOf(last) > positionOf(span.end) ? last : span.end
  const held = heldSteps(state)
  const asked = new Set(span.keep)
  const keep = stepsInSpan(state.nodes, { start: span.start, end })
    .filter(({ first, nodes }) => {
      if (held.has(first.origin)) return true
      if (ignore.includes(first.origin)) return !dropIgnored
      return !own.has(first.seq) || nodes.some(({ seq }) => asked.has(seq))
    })
    .flatMap(({ nodes }) => nodes.map(({ seq }) => seq))
  return { start: span.start, end, ...(keep.length > 0 && { keep }) }
}

interface Copy {
  readonly node: Node
  readonly prune: Prune
}

function copiesOf(state: SessionState, { checkpoint, prunes = [] }: Change): Copy[] {
  const latest = new Map(prunes.map((prune) => [prune.origin, prune]))
  const origins = new Set(state.nodes.map(({ origin }) => origin))
  const stray = prunes.find(({ origin }) => !origins.has(origin))
  if (stray)
    throw new FoldbackError(
      'invalid-event',
      `${stray.strategy} prunes node ${stray.origin}, which is not on the surface`,
    )
  if (checkpoint) for (const { origin } of nodesInSpan(state.nodes, checkpoint.span).shadowed) latest.delete(origin)
  return state.nodes.flatMap((node) => {
    const prune = latest.get(node.origin)
    return prune ? [{ node, prune }] : []
  })
}

function copyEvent({ node: { seq, origin }, prune }: Copy): CommitEvent {
  return messageEvent(prune.message, { op: 'replace', start: seq, end: seq, origin })
}

function checkpointEvents({ checkpoint }: Change): CommitEvent[] {
  return checkpoint ? [messageEvent(checkpoint.message, { op: 'replace', ...checkpoint.span })] : []
}

/**
 * The events that make a change. The checkpoint goes first: then every event names only seqs that exist already,
 * and the batch holds wherever in the log it lands.
 */
export function changeEvents(state: SessionState, change: Change, id: string, counter?: Counter): CommitEvent[] {
  const copies = copiesOf(state, change)
  const strategies = [...new Set(copies.map(({ prune }) => prune.strategy))]
  const prunes = strategies.flatMap((strategy): CommitEvent[] => {
    const own = copies.filter(({ prune }) => prune.strategy === strategy)
    const tokens = counter && {
      before: own.reduce((sum, { node }) => sum + counter.message(node.message), 0),
      after: own.reduce((sum, { prune }) => sum + counter.message(prune.message), 0),
    }
    const nodes = own.map(({ node }) => node.seq)
    return [{ type: 'compaction/prune', data: { id, strategy, nodes, tokens } }, ...own.map(copyEvent)]
  })
  return [...checkpointEvents(change), ...prunes]
}

/** The state after a change, with nothing written. */
export function withChange(state: SessionState, change: Change): SessionState {
  return dryRun(state, [...checkpointEvents(change), ...copiesOf(state, change).map(copyEvent)])
}

/** The state from which a request would be derived after a change. */
export function afterChange(state: SessionState, change: Change): SessionState {
  return settled(withChange(state, change))
}

/** The prunes that the change will really make. */
export function effectivePrunes(state: SessionState, change: Change): Prune[] {
  return copiesOf(state, change).map(({ prune }) => prune)
}
