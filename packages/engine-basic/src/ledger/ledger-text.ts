import { type Counter, seqOfRef } from '#core'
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

/** A failure from before the last change to a file may have been mended, and must not pass for the state of things. */
function failureLine({ what, error, ref }: Action, lastChange: number): string {
  const isOld = (seqOfRef(ref) ?? lastChange) < lastChange
  return `${what}: ${error ? quoted(error) : 'no output'} (ref ${ref})${isOld ? '; files were changed after it' : ''}`
}

/** Each tool's newest call comes before any tool's second, so that one much used hides no other. Commands count as one tool. */
function byTurns(actions: readonly Action[]): { text: string; position: number; rank: number; isCommand: boolean }[] {
  const later = new Map<string | undefined, number>()
  return [...actions.entries()]
    .reverse()
    .map(([position, action]) => {
      const isCommand = action.what.startsWith('`')
      const tool = isCommand ? undefined : action.tool
      const rank = later.get(tool) ?? 0
      later.set(tool, rank + 1)
      return { text: actionLine(action), position, rank, isCommand }
    })
    .sort((a, b) => a.rank - b.rank)
}

/** What commands did can be looked up in the workspace, so only their newest receipts are assured. */
function receiptsOf(receipts: readonly Action[]): Section {
  const lines = byTurns(receipts)
  const assured = lines.filter(({ isCommand, rank }) => !isCommand || rank < LEDGER.assured.commands)
  const title = 'Calls already made that may have changed something'
  return { title, lines: [...new Set([...assured, ...lines])], assured: assured.length }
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
  const lastChange = Math.max(-1, ...filesIn('changed').map(({ ref }) => seqOfRef(ref) ?? -1))
  const [receipts, routine] = [actionsIn('receipts'), actionsIn('routine')]
  return [
    section(
      'Instructions and skills that are no longer shown',
      instructions.map(({ start, ref }) => `${quoted(start)} (ref ${ref})`),
      assured.instructions,
    ),
    section(
      'Open tasks',
      tasks.map(
        ({ id, title, detail, status }, index) =>
          `#${id} ${title}: ${status}${detail && (index === 0 || status === 'in_progress') ? ` ${quoted(detail)}` : ''}`,
      ),
      ALL,
    ),
    section(
      'Started, and not seen to end',
      actionsIn('running').map(({ what, running, ref }) => `${what}: id ${running} (ref ${ref})`),
      assured.running,
    ),
    section(
      'Answers of sub-agents',
      actionsIn('answers').map(({ what, answer = '', ref }) => `${what}: ${quoted(answer)} (ref ${ref})`),
      assured.running,
      'answers',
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
        actionsIn('failed').map((action) => failureLine(action, lastChange)),
        assured.others,
        'failed',
      ),
    ),
    brief({
      title: 'Commands and other actions',
      lines: byTurns(routine),
      assured: assured.others,
      total: routine.length + (dropped.routine ?? 0),
    }),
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
