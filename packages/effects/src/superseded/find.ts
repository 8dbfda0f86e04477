import type { Counter, Effect, Event, Node, ToolRule } from '#core'
import { emptyState, projected, refOf, type SessionState, SurfaceEditor, withOriginals } from '#core'
import { effectReader } from '../reader.js'
import { type Deed, deedsOf, directoriesProjection } from './completed-calls.js'
import { judgeRead, judgeRun, type Lasts, type Touch, type Verdict } from './verdicts.js'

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

/** How many later uses of one file or command are weighed. It keeps the search linear, and can only miss a finding. */
const HORIZON = 100

function prepend<Item>(lists: Map<string, readonly Item[]>, key: string, item: Item): void {
  lists.set(key, [item, ...(lists.get(key) ?? [])].slice(0, HORIZON))
}

function keyOf({ cwd, command }: Extract<Effect, { kind: 'run' }>): string {
  return `${cwd}\0${command}`
}

/** The deeds after the one that is being judged, by file and by command. */
class Later {
  readonly #touches = new Map<string, readonly Touch[]>()
  readonly #runs = new Map<string, readonly Deed[]>()

  add(deed: Deed): void {
    for (const effect of deed.effects) {
      if (effect.kind === 'run') prepend(this.#runs, keyOf(effect), deed)
      else if (deed.status === 'ok') prepend(this.#touches, effect.path, { deed, effect })
    }
  }

  judge(stale: Deed, lasts: Lasts): Verdict | undefined {
    const run = stale.effects.find((effect) => effect.kind === 'run')
    const rerun = run && judgeRun(stale, run.command, this.#runs.get(keyOf(run)) ?? [], lasts)
    if (rerun?.safeToDrop || stale.status !== 'ok') return rerun
    const reads = stale.effects.filter((effect) => effect.kind === 'read')
    const touches = [...new Set(reads.map(({ path }) => path))]
      .flatMap((path) => this.#touches.get(path) ?? [])
      .sort((a, b) => a.deed.position - b.deed.position)
    return touches.length > 0 ? (judgeRead(stale, reads, touches, lasts) ?? rerun) : rerun
  }
}

/** Newest first, so that a result which may itself be dropped is never the reason to drop another. */
function supersededAmong(deeds: readonly Deed[], lasts: Lasts): Superseded[] {
  const later = new Later()
  const found: Superseded[] = []
  for (const deed of deeds.filter(({ status }) => status !== 'unknown').reverse()) {
    const verdict = later.judge(deed, lasts)
    if (!verdict?.safeToDrop) later.add(deed)
    if (!verdict) continue
    const { call, result: stale } = deed
    const { call: freshCall, result: fresh } = verdict.fresh
    found.push({ ...verdict, stale, fresh, staleCallId: call.id, freshCallId: freshCall.id, tool: call.name })
  }
  return found.reverse()
}

/** The results among one session's events that later ones outdate, oldest first, as if nothing had been compacted. */
export function findSuperseded(events: readonly Event[], { rules }: SupersededOptions = {}): Superseded[] {
  const history = new SurfaceEditor(emptyState)
  for (const node of withOriginals([], events)) history.append(node)
  const directories = events.reduce(directoriesProjection.apply, directoriesProjection.initial)
  return supersededAmong(deedsOf(history.nodes, directories, effectReader(rules)), () => true)
}

/**
 * The same for what the model sees now, in a session that keeps `directoriesProjection`. Nothing is safe to drop in
 * favour of a placeholder, or of a node whose origin is among those that are `shrinking`.
 */
export function supersededOnSurface(
  state: SessionState,
  { rules, shrinking }: SupersededOptions & { readonly shrinking?: ReadonlySet<number> } = {},
): Superseded[] {
  const deeds = deedsOf(state.nodes, projected(state, directoriesProjection), effectReader(rules))
  return supersededAmong(deeds, ({ caller, result, effects }) => {
    const holder = effects.some(({ kind }) => kind === 'write') ? [caller, result] : [result]
    return !holder.some(({ origin }) => shrinking?.has(origin))
  })
}

/** A finding without any content of its results. */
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
