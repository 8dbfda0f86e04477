import {
  type Counter,
  type Effect,
  type Event,
  emptyState,
  type Node,
  originalsIn,
  projected,
  refOf,
  type SessionState,
  SurfaceEditor,
  type ToolRule,
} from '#core'
import { effectReader } from '../reader.js'
import { type CompletedCall, completedCalls, directoriesProjection } from './completed-calls.js'
import { type FileUse, judgeRead, judgeRun, type StaysWhole, type Verdict } from './verdicts.js'

/** A result that a later one has outdated. */
export interface Superseded extends Omit<Verdict, 'fresh'> {
  readonly stale: Node
  readonly fresh: Node
  readonly staleCallId: string
  readonly freshCallId: string
  readonly tool: string
}

export interface SupersededOptions {
  /** What tools do, beside the built-in table. */
  readonly rules?: readonly ToolRule[] | undefined
}

/** How many later uses of one file or command are compared. It keeps the search linear, and can only miss a finding. */
const MAX_LATER_USES = 100

function prepend<Item>(lists: Map<string, readonly Item[]>, key: string, item: Item): void {
  lists.set(key, [item, ...(lists.get(key) ?? [])].slice(0, MAX_LATER_USES))
}

function keyOf({ cwd, command }: Extract<Effect, { kind: 'run' }>): string {
  return `${cwd}\0${command}`
}

/** The calls after the one that is being judged, by file and by command. */
class LaterCalls {
  readonly #uses = new Map<string, readonly FileUse[]>()
  readonly #runs = new Map<string, readonly CompletedCall[]>()

  add(completed: CompletedCall): void {
    for (const effect of completed.effects) {
      if (effect.kind === 'run') prepend(this.#runs, keyOf(effect), completed)
      else if (completed.status === 'ok') prepend(this.#uses, effect.path, { completed, effect })
    }
  }

  judge(stale: CompletedCall, staysWhole: StaysWhole): Verdict | undefined {
    const run = stale.effects.find((effect) => effect.kind === 'run')
    const rerun = run && judgeRun(stale, run.command, this.#runs.get(keyOf(run)) ?? [], staysWhole)
    if (rerun?.safeToDrop || stale.status !== 'ok') return rerun
    const reads = stale.effects.filter((effect) => effect.kind === 'read')
    const uses = [...new Set(reads.map(({ path }) => path))]
      .flatMap((path) => this.#uses.get(path) ?? [])
      .sort((a, b) => a.completed.position - b.completed.position)
    return uses.length > 0 ? (judgeRead(stale, reads, uses, staysWhole) ?? rerun) : rerun
  }
}

/** Newest first, so that a result which may itself be dropped is never the reason to drop another. */
function supersededAmong(calls: readonly CompletedCall[], staysWhole: StaysWhole): Superseded[] {
  const later = new LaterCalls()
  const found: Superseded[] = []
  for (const completed of calls.filter(({ status }) => status !== 'unknown').reverse()) {
    const verdict = later.judge(completed, staysWhole)
    if (!verdict?.safeToDrop) later.add(completed)
    if (!verdict) continue
    const { call, result: stale } = completed
    const { call: freshCall, result: fresh } = verdict.fresh
    found.push({ ...verdict, stale, fresh, staleCallId: call.id, freshCallId: freshCall.id, tool: call.name })
  }
  return found.reverse()
}

/** The results among one session's events that later ones outdate, oldest first, as if nothing had been compacted. */
export function findSuperseded(events: readonly Event[], { rules }: SupersededOptions = {}): Superseded[] {
  const history = new SurfaceEditor(emptyState)
  for (const node of originalsIn(events)) history.append(node)
  const directories = events.reduce(directoriesProjection.apply, directoriesProjection.initial)
  return supersededAmong([...completedCalls(history.nodes, directories, effectReader(rules))], () => true)
}

/**
 * The outdated results among what the model sees now, in a session that keeps `directoriesProjection`.
 * Nothing is safe to drop in favour of a placeholder, or of a node whose origin is among those that are `shrinking`.
 */
export function supersededOnSurface(
  state: SessionState,
  { rules, shrinking }: SupersededOptions & { readonly shrinking?: ReadonlySet<number> } = {},
): Superseded[] {
  const calls = [...completedCalls(state.nodes, projected(state, directoriesProjection), effectReader(rules))]
  return supersededAmong(calls, ({ caller, result, effects }) => {
    const holder = effects.some(({ kind }) => kind === 'write') ? [caller, result] : [result]
    return !holder.some(({ origin }) => shrinking?.has(origin))
  })
}

/** A finding for reports: it holds seqs and sizes, and none of the text of its results. */
export interface StaleRow extends Omit<Superseded, 'stale' | 'fresh'> {
  readonly staleSeq: number
  readonly freshSeq: number
  readonly ref: string
  readonly tokens: number
}

export function staleRow({ stale, fresh, ...finding }: Superseded, counter: Counter): StaleRow {
  const tokens = counter.message(stale.message)
  return { ...finding, staleSeq: stale.origin, freshSeq: fresh.origin, ref: refOf(stale), tokens }
}
