import { z } from 'zod'
import { type Effect, type Exchange, type Node, type OutcomeOf, refOf, type Step, textOf } from '#core'
import { fileEffects } from '../shared/file-effects.js'
import { LEDGER } from '../shared/tuning.js'
import { excerpt } from './excerpt.js'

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
  /** The origins of steps that are recorded here and still on the surface, so that the next ledger skips them. */
  kept: z.array(z.number()),
  files: z.array(fileSchema),
  /** Commands and other calls that touched no file, each with its last outcome. */
  actions: z.array(actionSchema),
  /** The user's messages that have left the surface. */
  said: z.array(z.object({ start: z.string(), ref: z.string() })),
  /** Files whose last view this checkpoint removed. */
  removed: z.array(z.string()),
  /** Files that the checkpoint before removed, and that the agent then read again. */
  reread: z.array(z.string()),
  /** Files that a kept step shows as they were before a change whose step has left the surface. */
  outdated: z.array(z.object({ path: z.string(), ref: z.string() })),
})

/** What the log says was done. Code makes it, not a model, and each checkpoint carries it on. */
export type Ledger = z.infer<typeof ledgerSchema>
type FileEntry = z.infer<typeof fileSchema>
type Action = z.infer<typeof actionSchema>

const EMPTY: Ledger = { kept: [], files: [], actions: [], said: [], removed: [], reread: [], outdated: [] }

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

function setAsNewest<Value>(map: Map<string, Value>, key: string, value: Value): void {
  map.delete(key)
  map.set(key, value)
}

function errorLine(result: Node | undefined): string {
  const text = result ? textOf(result.message).slice(0, LEDGER.errorSearchChars) : ''
  const lines = text.split('\n').filter((line) => line.trim())
  const telling = lines.find((line) => /error|fail|fatal|panic|not found|denied/i.test(line))
  return excerpt(telling ?? lines.at(-1) ?? '', LEDGER.chars.error)
}

/** An action's key in the ledger. A retry has the same key, and so replaces the earlier outcome. */
function nameOf({ call }: Exchange, effects: readonly Effect[]): string {
  const run = effects.find((effect) => effect.kind === 'run')
  if (run) return `\`${excerpt(run.command, LEDGER.chars.action)}\``
  const paths = effects.flatMap((effect) => ('path' in effect ? [effect.path] : []))
  return excerpt(`${call.name} ${paths.join(' ') || call.arguments}`, LEDGER.chars.action)
}

function record(step: Step, files: Map<string, FileEntry>, actions: Map<string, Action>, outcomeOf: OutcomeOf): void {
  for (const exchange of step.exchanges) {
    const { effects, status } = outcomeOf(exchange)
    const ref = refOf(exchange.result ?? step.first)
    const what = nameOf(exchange, effects)
    const touched = status === 'ok' ? effects.filter((effect) => effect.kind !== 'run') : []
    for (const { kind, path } of touched) {
      const known = files.get(path)
      if (kind !== 'read') setAsNewest(files, path, { ...known, path, did: kind, ref: refOf(step.first) })
      else setAsNewest(files, path, known && known.did !== 'read' ? known : { path, did: kind, ref })
    }
    if (touched.length > 0) actions.delete(what)
    else
      setAsNewest(actions, what, {
        what,
        status,
        ref,
        ...(status === 'failed' && { error: errorLine(exchange.result) }),
      })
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
    .map(({ first }) => ({ start: excerpt(textOf(first.message), LEDGER.chars.userMessage), ref: refOf(first) }))
  const [stillShown, readSince] = [pathsRead(kept), pathsRead(fresh)]
  return {
    kept: kept.flatMap(({ first, exchanges }) => (exchanges.length > 0 ? [first.origin] : [])),
    files: [...files.values()].slice(-LEDGER.maxEntries),
    actions: [...actions.values()].slice(-LEDGER.maxEntries),
    said: [...prior.said, ...said].slice(-LEDGER.maxEntries),
    removed: [...pathsRead(leaving)].filter((path) => !stillShown.has(path)).slice(-LEDGER.maxEntries),
    reread: prior.removed.filter((path) => readSince.has(path)),
    outdated: [...new Map(outdated.map((view) => [view.path, view])).values()],
  }
}
