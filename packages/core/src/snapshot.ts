import { FORMAT_VERSION } from './events.js'
import type { Abortable, SessionLog } from './log.js'
import { digest } from './placeholder.js'
import { freeze, loadNodes } from './replay.js'
import type { Projection, SessionState } from './state.js'
import { belowWatermark } from './thinking.js'

/** Raise it when the fold or the shape of the state changes: older snapshots are then never read. */
const SNAPSHOT_VERSION = 1
const CHECKSUM_LENGTH = 16

/** Messages stay in the log, so a snapshot is small. */
type Snapshot = Omit<SessionState, 'nodes'> & { seqs: number[] }

/** Workers with different plugins fold different state, so each set of projections has its own snapshot. */
export function snapshotKey(projections: readonly Projection[]): string {
  const names = projections.map(({ name, version }) => `${name}@${version}`).sort()
  return [`${FORMAT_VERSION}.${SNAPSHOT_VERSION}`, ...names].join(' ')
}

function checksum(json: string): string {
  return digest(json).slice(0, CHECKSUM_LENGTH)
}

export function saveSnapshot(log: SessionLog, key: string, state: SessionState, options: Abortable): Promise<void> {
  const { nodes, ...rest } = state
  const json = JSON.stringify({ ...rest, seqs: nodes.map(({ seq }) => seq) } satisfies Snapshot)
  return log.saveSnapshot(key, state.head, checksum(json) + json, options)
}

/** Undefined if there is none, or if it is damaged: the log can always rebuild it. */
export async function loadSnapshot(
  log: SessionLog,
  key: string,
  options: Abortable,
): Promise<SessionState | undefined> {
  const stored = (await log.loadSnapshot(key, options)) ?? ''
  const json = stored.slice(CHECKSUM_LENGTH)
  if (!stored.startsWith(checksum(json))) return undefined
  const { seqs, ...rest }: Snapshot = freeze(JSON.parse(json))
  const found = await loadNodes(log, seqs, options)
  const nodes = seqs.flatMap((seq) => found.get(seq) ?? [])
  if (nodes.length !== seqs.length) return undefined
  return { ...rest, nodes: nodes.map((node) => belowWatermark(node, rest.reasoningDroppedThrough)) }
}
