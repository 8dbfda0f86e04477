import { digest } from '../base/json.js'
import type { Abortable } from '../base/waiting.js'
import { FORMAT_VERSION } from '../model/events.js'
import type { Projection, SessionState } from '../surface/state.js'
import { withoutReasoningThrough } from '../surface/thinking.js'
import type { SessionLog } from './log.js'
import { freeze, loadNodes } from './replay.js'

/** Raise it when the fold or the shape of the state changes: older snapshots are then never read. */
const SNAPSHOT_VERSION = 1
const CHECKSUM_LENGTH = 16

/** A snapshot names its nodes by seq and leaves their messages in the log, so it is small. */
type Snapshot = Omit<SessionState, 'nodes'> & { seqs: number[] }

/** Workers with different plugins fold different state, so each set of projections has its own snapshot. */
export function snapshotKey(projections: readonly Projection[]): string {
  const names = projections.map(({ name, version }) => `${name}@${version}`).sort()
  return [`${FORMAT_VERSION}.${SNAPSHOT_VERSION}`, ...names].join(' ')
}

function checksum(json: string): string {
  return digest(json).slice(0, CHECKSUM_LENGTH)
}

/** The text to store for a snapshot: a checksum, and then the value's JSON. */
export function sealed(value: unknown): string {
  const json = JSON.stringify(value)
  return checksum(json) + json
}

/** Undefined if the text is missing or damaged. */
export function readSealed<T>(stored = ''): T | undefined {
  const json = stored.slice(CHECKSUM_LENGTH)
  return stored.startsWith(checksum(json)) ? JSON.parse(json) : undefined
}

export function saveSnapshot(log: SessionLog, key: string, state: SessionState, options: Abortable): Promise<void> {
  const { nodes, ...rest } = state
  const snapshot: Snapshot = { ...rest, seqs: nodes.map(({ seq }) => seq) }
  return log.saveSnapshot(key, state.head, sealed(snapshot), options)
}

/** Undefined if there is none, or if it is damaged: the log can always rebuild it. */
export async function loadSnapshot(
  log: SessionLog,
  key: string,
  options: Abortable,
): Promise<SessionState | undefined> {
  const snapshot = readSealed<Snapshot>(await log.loadSnapshot(key, options))
  if (!snapshot) return undefined
  const { seqs, ...rest } = freeze(snapshot)
  const found = await loadNodes(log, seqs, options)
  const nodes = seqs.flatMap((seq) => found.get(seq) ?? [])
  if (nodes.length !== seqs.length) return undefined
  return { ...rest, nodes: nodes.map((node) => withoutReasoningThrough(node, rest.reasoningDroppedThrough)) }
}
