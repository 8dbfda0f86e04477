import type { Node } from '../model/pairing.js'
import { emptyState } from '../surface/state.js'
import { SurfaceEditor } from '../surface/surface.js'
import { behind, type KnownCheckpoint } from './history-index.js'

/** What a host's array holds of the log, by origins. */
export interface Holdings {
  /** The messages that it holds. */
  readonly held: ReadonlySet<number>
  /** The oldest messages, which it has dropped. */
  readonly dropped: ReadonlySet<number>
  /** The calls for which it brings a new result, by the log's ids. */
  readonly answered: ReadonlySet<string>
}

/**
 * The nodes that the host's array still vouches for. A checkpoint stays for as long as it stands for one message that
 * the host holds: a host that drops a message at every step would otherwise pay for a summary at every step.
 */
export function withoutDropped(
  nodes: readonly Node[],
  { held, dropped, answered }: Holdings,
  checkpoints: readonly KnownCheckpoint[],
): readonly Node[] {
  if (dropped.size === 0 && !nodes.some(({ message }) => message.source === 'engine')) return nodes
  const seqs = new Set(checkpoints.map(({ seq }) => seq))
  const newest = [...held].reduce((most, origin) => (seqs.has(origin) ? most : Math.max(most, origin)), -1)
  let followsDropped = false
  return nodes.filter(({ origin, message }) => {
    if (seqs.has(origin)) return dropped.size === 0 || [...behind([origin], checkpoints)].some((each) => held.has(each))
    if (message.source !== 'engine') followsDropped = dropped.has(origin)
    // An "outcome unknown" gives way to the real result, unless the model has answered it since.
    const isAnswered =
      message.role === 'tool' && message.source === 'engine' && origin > newest && answered.has(message.callId)
    return !followsDropped && !isAnswered
  })
}

/** The messages that the host holds and the surface neither shows nor stands for: it dropped them, and has them again. */
export function missingFrom(
  nodes: readonly Node[],
  { held }: Holdings,
  checkpoints: readonly KnownCheckpoint[],
): number[] {
  const onSurface = new Set(nodes.map(({ origin }) => origin))
  if ([...held].every((origin) => onSurface.has(origin))) return []
  const shown = behind(onSurface, checkpoints)
  const seqs = new Set(checkpoints.map(({ seq }) => seq))
  return [...held].filter((origin) => !shown.has(origin) && !seqs.has(origin))
}

/** The surface with `restored` in their old places. A checkpoint's place is that of the newest message behind it. */
export function withRestored(
  nodes: readonly Node[],
  restored: readonly Node[],
  checkpoints: readonly KnownCheckpoint[],
): readonly Node[] {
  if (restored.length === 0) return nodes
  const places = new Map(checkpoints.map(({ seq, through }) => [seq, through]))
  const waiting = restored.toSorted((a, b) => b.origin - a.origin)
  const surface = new SurfaceEditor(emptyState)
  for (const node of nodes) {
    const place = places.get(node.origin) ?? node.origin
    while ((waiting.at(-1)?.origin ?? place) < place) surface.append(waiting.pop() as Node)
    surface.append(node)
  }
  for (const node of waiting.reverse()) surface.append(node)
  return surface.nodes
}
