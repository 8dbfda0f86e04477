import { z } from 'zod'
import type { OutcomeOf } from '#core'
import { type Exchange, type Node, refOf, type Step, textOf } from '#core'
import { excerpt } from './excerpt.js'
import { fileEffects } from './file-views.js'

const fileSchema = z.object({
  path: z.string(),
  /** The last change, or else `read`. */
  did: z.enum(['read', 'edit', 'write', 'delete']),
  ref: z.string(),
  /** The origin of the newest step that changed the file and has left the surface. */
  hiddenChange: z.number().optional(),
})

const actionSchema = z.object({
  what: z.string(),
  status: z.enum(['ok', 'failed', 'unknown']),
  ref: z.string(),
  error: z.string().optional(),
})

/** Every list is oldest first. */
const ledgerSchema = z.object({
  /** The origins of the steps that it has taken in and that are still on the surface. */
  kept: z.array(z.number()),
  files: z.array(fileSchema),
  /** The last outcome of each. */
  actions: z.array(actionSchema),
  /** The user's messages that have left the surface. */
  said: z.array(z.object({ start: z.string(), ref: z.string() })),
  /** Files whose last view this checkpoint removed, and those that the one before removed and were read again. */
  removed: z.array(z.string()),
  reread: z.array(z.string()),
  /** Views that stay on the surface, of files that a step no longer there has changed since. */
  outdated: z.array(z.object({ path: z.string(), ref: z.string() })),
})

/** What the log says was done. Code makes it, not a model, and each checkpoint carries it on. */
export type Ledger = z.infer<typeof ledgerSchema>
type FileEntry = z.infer<typeof fileSchema>
type Action = z.infer<typeof actionSchema>

const EMPTY: Ledger = { kept: [], files: [], actions: [], said: [], removed: [], reread: [], outdated: [] }
const MAX_ENTRIES = 200

/** Compacting regions leaves several checkpoints, whose ledgers then become one. */
function priorLedger(steps: readonly Step[]): Ledger {
  return steps
    .flatMap(({ first: { message } }) => (message.role === 'user' && message.checkpoint?.ledger) || [])
    .flatMap((stored) => ledgerSchema.safeParse(stored).data ?? [])
    .reduce(
      (earlier, ledger) => ({
        ...ledger,
        kept: [...earlier.kept, ...ledger.kept],
        files: [
          ...earlier.files,
          ...ledger.files.filter(
            ({ path, did }) => did !== 'read' || !earlier.files.some((file) => file.path === path),
          ),
        ],
        actions: [...earlier.actions, ...ledger.actions],
        said: [...earlier.said, ...ledger.said],
      }),
      EMPTY,
    )
}

/** Sets a key, and makes it the newest. */
function renew<Value>(map: Map<string, Value>, key: string, value: Value): void {
  map.delete(key)
  map.set(key, value)
}

function errorLine(result: Node | undefined): string {
  const text = result ? textOf(result.message).slice(0, 20_000) : ''
  const lines = text.split('\n').filter((line) => line.trim())
  return excerpt(lines.find((line) => /error|fail|fatal|panic|not found|denied/i.test(line)) ?? lines.at(-1) ?? '', 140)
}

/** Names an action, so that trying it again takes the place of the last try. */
function nameOf({ call }: Exchange, effects: ReturnType<OutcomeOf>['effects']): string {
  const run = effects.find((effect) => effect.kind === 'run')
  if (run) return `\`${excerpt(run.command, 120)}\``
  const paths = effects.flatMap((effect) => ('path' in effect ? [effect.path] : []))
  return excerpt(`${call.name} ${paths.join(' ') || call.arguments}`, 120)
}

function record(step: Step, files: Map<string, FileEntry>, actions: Map<string, Action>, outcomeOf: OutcomeOf): void {
  for (const exchange of step.exchanges) {
    const { effects, status } = outcomeOf(exchange)
    const ref = refOf(exchange.result ?? step.first)
    const what = nameOf(exchange, effects)
    const touched = status === 'ok' ? effects.filter((effect) => effect.kind !== 'run') : []
    for (const { kind, path } of touched) {
      const known = files.get(path)
      if (kind !== 'read') renew(files, path, { ...known, path, did: kind, ref: refOf(step.first) })
      else renew(files, path, known && known.did !== 'read' ? known : { path, did: kind, ref })
    }
    if (touched.length > 0) actions.delete(what)
    else renew(actions, what, { what, status, ref, ...(status === 'failed' && { error: errorLine(exchange.result) }) })
  }
}

/** The ledger for a checkpoint over `steps`, of which `kept` stay on the surface. */
export function ledgerOf(steps: readonly Step[], kept: readonly Step[], outcomeOf: OutcomeOf): Ledger {
  const prior = priorLedger(steps)
  const keptOrigins = new Set(kept.map(({ first }) => first.origin))
  const leaving = steps.filter(({ first }) => !keptOrigins.has(first.origin))
  const fresh = steps.filter(({ first, exchanges }) => exchanges.length > 0 && !prior.kept.includes(first.origin))
  const pathsRead = (among: readonly Step[]): Set<string> =>
    new Set(
      among
        .flatMap((step) => fileEffects(step, outcomeOf))
        .flatMap(({ kind, path }) => (kind === 'read' ? [path] : [])),
    )

  const files = new Map(prior.files.map((file) => [file.path, file]))
  const actions = new Map(prior.actions.map((action) => [action.what, action]))
  for (const step of fresh) record(step, files, actions, outcomeOf)
  for (const step of leaving) {
    for (const { kind, path } of fileEffects(step, outcomeOf)) {
      const file = files.get(path)
      if (file && kind !== 'read')
        files.set(path, { ...file, hiddenChange: Math.max(file.hiddenChange ?? -1, step.first.origin) })
    }
  }

  const outdated = kept.flatMap((step) =>
    fileEffects(step, outcomeOf).flatMap(({ kind, path }) => {
      const file = files.get(path)
      return file && kind !== 'edit' && (file.hiddenChange ?? -1) > step.first.origin ? [{ path, ref: file.ref }] : []
    }),
  )
  const said = leaving
    .filter(({ first }) => first.message.source === 'human')
    .map(({ first }) => ({ start: excerpt(textOf(first.message), 80), ref: refOf(first) }))
  const [stillShown, readSince] = [pathsRead(kept), pathsRead(fresh)]
  return {
    kept: kept.flatMap(({ first, exchanges }) => (exchanges.length > 0 ? [first.origin] : [])),
    files: [...files.values()].slice(-MAX_ENTRIES),
    actions: [...actions.values()].slice(-MAX_ENTRIES),
    said: [...prior.said, ...said].slice(-MAX_ENTRIES),
    removed: [...pathsRead(leaving)].filter((path) => !stillShown?.has(path)).slice(-MAX_ENTRIES),
    reread: prior.removed.filter((path) => readSince?.has(path)),
    outdated: [...new Map(outdated.map((view) => [view.path, view])).values()],
  }
}
