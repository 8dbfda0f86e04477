import type { Counter } from '#core'
import { quoted, startOf } from '../shared/quoting.js'
import { LEDGER } from '../shared/tuning.js'
import { listOf } from './ledger.js'
import type { Action, Ledger } from './schema.js'
import { newestFirst, type Section, writeSections } from './sections.js'

export interface LedgerView {
  readonly budget: number
  readonly counter: Counter
  /** Paths under this directory are written relative to it. */
  readonly cwd?: string | undefined
}

/** Writes a ledger for the model to read. An empty text leaves it out of the checkpoint. */
export type LedgerWriter = (ledger: Ledger, view: LedgerView) => string

const VERBS = { read: 'read', edit: 'edited', write: 'written', delete: 'deleted' }
const ALL = Number.POSITIVE_INFINITY

export function shortPath(path: string, cwd: string | undefined): string {
  return startOf(cwd && path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path, LEDGER.chars.path)
}

/** Only a command's exit code tells that it is done. What another tool answered is quoted, and not judged. */
function verdictOn({ status, tool, answer }: Action): string {
  if (status === 'failed') return 'failed'
  if (status === 'ok' && !tool) return 'done'
  return answer || status === 'ok' ? 'answered' : 'outcome unknown'
}

function actionLine(action: Action): string {
  const { what, times, ref, error, answer = error } = action
  return `${what}: ${verdictOn(action)}${times ? `, ${times} times` : ''} (ref ${ref})${answer ? ` ${quoted(answer)}` : ''}`
}

/** Each tool's newest receipt comes before any tool's second, so that one much used hides no other. */
function receiptsOf(receipts: readonly Action[]): Section {
  const later = new Map<string | undefined, number>()
  const ranked = receipts
    .map((action, position) => ({
      text: actionLine(action),
      position,
      tool: action.what.startsWith('`') ? undefined : action.tool,
    }))
    .reverse()
    .map((line) => {
      const rank = later.get(line.tool) ?? 0
      later.set(line.tool, rank + 1)
      // What commands did can be looked up in the workspace, so fewer of them are assured.
      return { ...line, rank, isAssured: line.tool !== undefined || rank < LEDGER.assured.commands }
    })
    .sort((a, b) => Number(b.isAssured) - Number(a.isAssured) || a.rank - b.rank)
  const title = 'Calls already made that may have changed something'
  return { title, lines: ranked, assured: ranked.filter(({ isAssured }) => isAssured).length }
}

export function sectionsOf(ledger: Ledger, cwd: string | undefined): Section[] {
  const { files, actions, said, reread, instructions = [], tasks = [], turns = [], dropped = {} } = ledger
  const short = (path: string): string => shortPath(path, cwd)
  const filesIn = (list: string) => files.filter((file) => listOf(file) === list)
  const actionsIn = (list: string) => actions.filter((action) => listOf(action) === list)
  const section = (title: string, texts: readonly string[], assured: number, list = ''): Section => ({
    ...newestFirst(title, texts),
    assured,
    total: texts.length + (dropped[list] ?? 0),
  })
  /** Of what is only routine, the newest entries tell enough. */
  const brief = (of: Section): Section => ({ ...of, lines: of.lines.slice(0, LEDGER.routineLines) })
  const { assured } = LEDGER
  const receipts = actionsIn('receipts')
  return [
    section(
      'Instructions that still hold and are no longer shown',
      instructions.map(({ start, ref }) => `${quoted(start)} (ref ${ref})`),
      assured.instructions,
    ),
    section(
      'Open tasks',
      tasks.map(({ id, title, status }) => `#${id} ${title}: ${status}`),
      ALL,
    ),
    section(
      'Started, and not seen to end',
      actionsIn('running').map(({ what, running, ref }) => `${what}: id ${running} (ref ${ref})`),
      assured.running,
    ),
    { ...receiptsOf(receipts), total: receipts.length + (dropped.receipts ?? 0) },
    section(
      'Files changed',
      filesIn('changed').map(({ path, did, ref }) => `${short(path)}: ${VERBS[did]} (ref ${ref})`),
      assured.files,
      'changed',
    ),
    brief(
      section(
        'Failed at the last try',
        actionsIn('failed').map(({ what, error = '', ref }) => `${what}: ${quoted(error)} (ref ${ref})`),
        assured.others,
        'failed',
      ),
    ),
    brief(section('Commands and other actions', actionsIn('routine').map(actionLine), assured.others, 'routine')),
    brief(
      section(
        'Files read',
        filesIn('read').map(({ path, ref }) => `${short(path)} (ref ${ref})`),
        0,
        'read',
      ),
    ),
    section(
      'Messages of the user that are no longer shown',
      said.map(({ start, ref }) => `${quoted(start)} (ref ${ref})`),
      assured.others,
      'said',
    ),
    section(
      'Replies already given',
      turns.flatMap(({ start, reply, ref }) => (reply ? `To ${quoted(start)}: ${quoted(reply)} (ref ${ref})` : [])),
      assured.others,
    ),
    brief(section('Read again after the last checkpoint removed them', reread.map(short), 0)),
  ]
}

export const writeLedger: LedgerWriter = (ledger, { budget, counter, cwd }) =>
  writeSections(sectionsOf(ledger, cwd), budget, counter)
