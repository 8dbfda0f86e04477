import { atOnce, type OutcomeOf, refOf, type Stages, type Step, textOf } from '#core'
import { isWithin, pathsShownToExist, purposeOf, taskChange } from '#effects'
import { isExcerpt } from '../excerpts/excerpt-text.js'
import { fileEffects } from '../shared/file-effects.js'
import { endsOf, startOf } from '../shared/quoting.js'
import { standingIn } from '../shared/standing.js'
import { endsTurn, isHuman } from '../shared/steps.js'
import { LEDGER } from '../shared/tuning.js'
import { Actions } from './actions.js'
import { type Action, type FileEntry, type Ledger, priorLedger, type Turn } from './schema.js'

function filesAfter(
  prior: Ledger,
  fresh: readonly Step[],
  leaving: readonly Step[],
  outcomeOf: OutcomeOf,
): Map<string, FileEntry> {
  const files = new Map(prior.files.map((file) => [file.path, file]))
  const deleted = new Set(prior.files.flatMap(({ path, did }) => (did === 'delete' ? path : [])))
  for (const step of fresh) {
    for (const exchange of step.exchanges) {
      const outcome = outcomeOf(exchange)
      const { effects, status } = outcome
      for (const { kind, path } of status === 'ok' ? effects.filter((effect) => effect.kind !== 'run') : []) {
        const known = files.get(path)
        files.delete(path)
        if (kind === 'delete') deleted.add(path)
        else if (kind !== 'read') deleted.delete(path)
        if (kind !== 'read') files.set(path, { ...known, path, did: kind, ref: refOf(step.first) })
        else
          files.set(
            path,
            known && known.did !== 'read' ? known : { path, did: kind, ref: refOf(exchange.result ?? step.first) },
          )
      }
      const present = status === 'ok' && deleted.size > 0 ? pathsShownToExist(outcome) : []
      // What was deleted and is there again has been written anew.
      for (const path of present.length > 0 ? deleted : []) {
        if (!present.some((each) => isWithin(each, path))) continue
        files.set(path, { ...files.get(path), path, did: 'write', ref: refOf(step.first) })
        deleted.delete(path)
      }
    }
  }
  for (const step of leaving) {
    for (const { kind, path } of fileEffects(step, outcomeOf)) {
      const file = files.get(path)
      if (file && kind !== 'read')
        files.set(path, { ...file, hiddenChange: Math.max(file.hiddenChange ?? -1, step.first.origin) })
    }
  }
  return files
}

function tasksAfter({ tasks: prior = [] }: Ledger, fresh: readonly Step[]): Ledger['tasks'] {
  const tasks = new Map(prior.map((task) => [task.id, task]))
  for (const { id, title, detail, status } of fresh.flatMap(({ exchanges }) =>
    exchanges.flatMap((exchange) => taskChange(exchange) ?? []),
  )) {
    const known = tasks.get(id)
    if (status === 'completed' || status === 'deleted') tasks.delete(id)
    else
      tasks.set(id, {
        id,
        title: startOf(title ?? known?.title ?? '', LEDGER.chars.action),
        detail: detail ? startOf(detail, LEDGER.chars.task) : known?.detail,
        status: status ?? known?.status ?? 'pending',
      })
  }
  return [...tasks.values()]
}

/** A reply that ends a turn answers all that the user said before it, and is quoted beside the newest of that. */
function turnsAfter({ turns: prior = [] }: Ledger, steps: readonly Step[]): Turn[] {
  const turns = new Map(prior.map((turn) => [turn.origin, turn]))
  // Only the newest turns are kept, so the steps before them need not be read.
  const oldest = steps.filter(isHuman).at(-LEDGER.maxEntries - 1)
  for (const step of oldest ? steps.slice(steps.indexOf(oldest)) : steps) {
    const { origin, message } = step.first
    if (isHuman(step) && !turns.has(origin))
      turns.set(origin, { origin, start: startOf(textOf(message), LEDGER.chars.userMessage), ref: refOf(step.first) })
    if (!endsTurn(step)) continue
    const before = [...turns.values()].filter((turn) => turn.origin < origin).sort((a, b) => a.origin - b.origin)
    const newest = before.pop()
    for (const turn of before) turns.set(turn.origin, { reply: '', ...turn })
    const reply = startOf(textOf(message), LEDGER.chars.reply)
    // A short remark that follows, as on a job's notice, does not take the place of the answer.
    if (newest && reply.length >= (newest.reply?.length ?? 0) - 1)
      turns.set(newest.origin, { ...newest, reply, ref: refOf(step.first) })
  }
  return [...turns.values()].sort((a, b) => a.origin - b.origin)
}

/** What the user said in the steps that leave, themselves or through a tool, with repeats once. */
function saidIn(leaving: readonly Step[], kept: readonly Step[], outcomeOf: OutcomeOf): Ledger['said'] {
  const repeated = new Set(kept.filter(isHuman).map(({ first }) => textOf(first.message)))
  return leaving
    .toReversed()
    .flatMap((step) =>
      isHuman(step)
        ? step.first
        : step.exchanges.flatMap(
            (exchange) => (purposeOf(exchange, outcomeOf(exchange)) === 'asks' && exchange.result) || [],
          ),
    )
    .filter(({ message }) => repeated.size < repeated.add(textOf(message)).size)
    .reverse()
    .map((node) => {
      const length = node.message.role === 'tool' ? LEDGER.chars.receipt : LEDGER.chars.userMessage
      return { start: startOf(textOf(node.message), length), ref: refOf(node) }
    })
}

function instructionsLost(
  prior: Ledger,
  steps: readonly Step[],
  leaving: ReadonlySet<Step>,
  outcomeOf: OutcomeOf,
): Ledger['instructions'] {
  const lost = new Map(prior.instructions?.map((entry) => [entry.topic, entry]))
  for (const { topic, kind, step } of standingIn(steps, outcomeOf)) {
    lost.delete(topic)
    const node = step.nodes.length === 2 ? (step.nodes[1] ?? step.first) : step.first
    const text = startOf(textOf(node.message), LEDGER.chars.userMessage)
    // Rules with no text are settings for the provider, and the model has nothing to look up in them.
    if (kind === 'rules' && !text) continue
    const start = kind === 'skill' ? endsOf(topic, LEDGER.chars.action) : text || kind
    if (leaving.has(step)) lost.set(topic, { topic, start, ref: refOf(node) })
  }
  return [...lost.values()]
}

/** The lists into which a ledger's files and actions fall. Each has its own cap, so that searches push out no receipt. */
export function listOf(
  entry: FileEntry | Action,
): 'changed' | 'read' | 'running' | 'answers' | 'receipts' | 'failed' | 'routine' {
  if ('did' in entry) return entry.did === 'read' ? 'read' : 'changed'
  if (entry.running) return 'running'
  if (entry.fromAgent) return 'answers'
  return entry.receipt ? 'receipts' : entry.status === 'failed' ? 'failed' : 'routine'
}

/** The newest entries of each list. It counts the others in `dropped`. */
function capped<Entry>(
  entries: readonly Entry[],
  nameOf: (entry: Entry) => string,
  dropped: Record<string, number>,
): Entry[] {
  const sizes = new Map<string, number>()
  return entries
    .toReversed()
    .filter((entry) => {
      const list = nameOf(entry)
      const size = (sizes.get(list) ?? 0) + 1
      sizes.set(list, size)
      const fits = size <= (list === 'receipts' ? LEDGER.maxReceipts : LEDGER.maxEntries)
      if (!fits) dropped[list] = (dropped[list] ?? 0) + 1
      return fits
    })
    .reverse()
}

/** The ledger for a checkpoint over `steps`, of which `kept` stay on the surface. */
export function ledgerOf(steps: readonly Step[], kept: readonly Step[], outcomeOf: OutcomeOf): Ledger {
  return atOnce(ledgerInStages(steps, kept, outcomeOf))
}

/** `others` are the steps outside the range. An instruction that one of them has replaced is not lost. */
export function* ledgerInStages(
  steps: readonly Step[],
  kept: readonly Step[],
  outcomeOf: OutcomeOf,
  others: readonly Step[] = [],
): Stages<Ledger> {
  const prior = priorLedger(steps.map(({ first }) => first))
  const keptOrigins = new Set(kept.map(({ first }) => first.origin))
  const leaving = steps.filter(({ first }) => !keptOrigins.has(first.origin))
  const fresh = steps.filter(({ first }) => !prior.kept.includes(first.origin))
  const pathsRead = (among: readonly Step[]): Set<string> =>
    new Set(
      among
        .flatMap((step) => fileEffects(step, outcomeOf))
        .flatMap(({ kind, path }) => (kind === 'read' ? [path] : [])),
    )

  const files = filesAfter(prior, fresh, leaving, outcomeOf)
  yield
  const actions = new Actions(prior.actions)
  for (const step of fresh) actions.record(step, outcomeOf)
  // An excerpt has the later edits applied, so it is not outdated by them.
  const wholeViews = kept.map((step) => ({
    ...step,
    exchanges: step.exchanges.filter(({ result }) => !result || !isExcerpt(result.message)),
  }))
  const outdated = wholeViews.flatMap((step) =>
    fileEffects(step, outcomeOf).flatMap(({ kind, path }) => {
      const file = files.get(path)
      return file && kind !== 'edit' && (file.hiddenChange ?? -1) > step.first.origin ? [{ path, ref: file.ref }] : []
    }),
  )
  yield
  const said = [...prior.said, ...saidIn(leaving, kept, outcomeOf)]
  const [stillShown, readSince] = [pathsRead(kept), pathsRead(fresh)]
  const dropped = { ...prior.dropped }
  yield
  return {
    kept: [...keptOrigins],
    files: capped([...files.values()], listOf, dropped),
    actions: capped(actions.all, listOf, dropped),
    said: capped(said, () => 'said', dropped),
    removed: [...pathsRead(leaving)].filter((path) => !stillShown.has(path)).slice(-LEDGER.maxEntries),
    reread: prior.removed.filter((path) => readSince.has(path)),
    outdated: [...new Map(outdated.map((view) => [view.path, view])).values()],
    instructions: instructionsLost(prior, [...steps, ...others], new Set(leaving), outcomeOf)?.slice(
      -LEDGER.maxEntries,
    ),
    turns: turnsAfter(prior, steps).slice(-LEDGER.maxEntries),
    tasks: tasksAfter(prior, fresh),
    dropped,
  }
}
