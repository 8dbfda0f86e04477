// What the examples share: a job that is far larger than the window, and a file in which each keeps its own array.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'

const PAGES = 300
const SAVED = process.env.SAVED_MESSAGES ?? 'messages.json'

export const db = process.env.FOLDBACK_DB
export const window = 16_000
export const system = 'You audit logbooks. Read one page at a time.'
export const task = `Read all ${PAGES} pages of the logbook in order. Then tell me the vault code that page 3 gave.`

export const pageTool = { name: 'read_page', description: 'Reads one page of the logbook.' }
export const pageSchema = { type: 'object' as const, properties: { page: { type: 'integer' } }, required: ['page'] }

export function readPage({ page }: { page: number }): string {
  const rounds = Array.from(
    { length: 8 },
    (_, round) => `Round ${round + 1}: all doors were locked, and all was quiet.`,
  )
  // A pass would keep a line that held an id. This one is in plain words, so it has to be retrieved.
  if (page === 3) rounds.splice(4, 0, 'The vault code is now seven amber owls.')
  return [`Page ${page} of ${PAGES}`, ...rounds].join('\n')
}

/** The array as the last run left it. */
export function load<Message>(start: Message[]): Message[] {
  return existsSync(SAVED) ? JSON.parse(readFileSync(SAVED, 'utf8')) : start
}

export function save(messages: readonly unknown[]): void {
  writeFileSync(`${SAVED}.new`, JSON.stringify(messages))
  renameSync(`${SAVED}.new`, SAVED)
}
