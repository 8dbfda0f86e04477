import type { Counter } from '#core'
import { LEDGER } from '../shared/tuning.js'
import { excerpt, newestFirst, writeSections } from './excerpt.js'
import type { Ledger } from './ledger.js'

export interface LedgerView {
  readonly budget: number
  readonly counter: Counter
  /** Paths under this directory are written relative to it. */
  readonly cwd?: string | undefined
}

/** Writes a ledger for the model to read. An empty text leaves it out of the checkpoint. */
export type LedgerWriter = (ledger: Ledger, view: LedgerView) => string

const VERBS = { read: 'read', edit: 'edited', write: 'written', delete: 'deleted' }
const STATUSES = { ok: 'done', failed: 'failed', unknown: 'outcome unknown' }

export function shortPath(path: string, cwd: string | undefined): string {
  return excerpt(cwd && path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path, LEDGER.chars.path)
}

export const writeLedger: LedgerWriter = ({ files, actions, said, reread }, { budget, counter, cwd }) => {
  const short = (path: string): string => shortPath(path, cwd)
  const changed = files.filter(({ did }) => did !== 'read')
  const read = files.filter(({ did }) => did === 'read')
  const failed = actions.filter(({ status }) => status === 'failed')
  const others = actions.filter(({ status }) => status !== 'failed')
  const sections = [
    newestFirst(
      'Files changed',
      changed.map(({ path, did, ref }) => `${short(path)}: ${VERBS[did]} (ref ${ref})`),
    ),
    newestFirst(
      'Failed at the last try',
      failed.map(({ what, error, ref }) => `${what}: ${error} (ref ${ref})`),
    ),
    newestFirst(
      'Commands and other actions',
      others.map(({ what, status, ref }) => `${what}: ${STATUSES[status]} (ref ${ref})`),
    ),
    newestFirst(
      'Files read',
      read.map(({ path, ref }) => `${short(path)} (ref ${ref})`),
    ),
    newestFirst(
      'Messages of the user that are no longer shown',
      said.map(({ start, ref }) => `${start} (ref ${ref})`),
    ),
    newestFirst('Read again after the last checkpoint removed them', reread.map(short)),
  ]
  return writeSections(sections, budget, counter)
}
