import { FoldbackError } from '#core'
import { catalogue, earlierSessions } from './migrations/catalogue.js'
import type { Migration, Send } from './migrations/migration.js'
import { redaction } from './migrations/redaction.js'
import { tables } from './migrations/tables.js'

/** One a version, in order. A migration that has been released is never edited. */
const MIGRATIONS: readonly Migration[] = [tables, catalogue, earlierSessions, redaction]

/** Writers queue behind a statement that waits for a lock on their table, so it gives up soon, and is sent again. */
const LOCK_TIMEOUT = `set local lock_timeout = '200ms'`

/** 0 if the tables do not exist yet. It fails with `newer-format` on those of a later release. */
export async function schemaVersion(send: Send, schema: string): Promise<number> {
  const table = `"${schema}".foldback_migrations`
  const [found] = await send(`select 1 where to_regclass('${table}') is not null`)
  if (!found) return 0
  const [row] = await send<{ version: number }>(`select max(version) as version from ${table}`)
  const version = row?.version ?? 0
  if (version <= MIGRATIONS.length) return version
  const what = `schema "${schema}" is at version ${version}, and this release knows only ${MIGRATIONS.length}`
  throw new FoldbackError('newer-format', `${what}; upgrade foldback`)
}

/**
 * Each commit goes as one message, which is one transaction, so a worker that stalls holds no lock.
 * Of workers that start together one wins; the others fail, and find the work done.
 */
export async function migrate(send: Send, schema: string): Promise<void> {
  const quoted = `"${schema}"`
  for (let version = await schemaVersion(send, schema); ; version++) {
    const migration = MIGRATIONS[version]
    if (!migration) return
    const record = `insert into ${quoted}.foldback_migrations (version) values (${version + 1})`
    try {
      await migration.prepare?.(send, quoted)
      await send(`${LOCK_TIMEOUT}; ${migration.commit?.(quoted) ?? ''}; ${record}`)
    } catch (error) {
      if ((await schemaVersion(send, schema)) <= version) throw error
    }
  }
}
