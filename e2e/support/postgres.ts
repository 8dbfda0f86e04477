// Databases for tests. All that is made here is removed when the run ends.
import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { beforeEach, inject } from 'vitest'
import { query } from './postgres-cluster.js'

const { url, prefix, scratch } = inject('postgres')
const freshName = (): string => prefix + randomBytes(4).toString('hex')

/** Why there is no server for this run, if there is none. */
export const noServer = url ? undefined : 'there is no Postgres server; set FOLDBACK_TEST_DB'

/** Skips the tests of the enclosing `describe`, saying why, if there is a reason. */
export function skipIf(reason: string | undefined): void {
  beforeEach(({ skip }) => skip(reason !== undefined, reason))
}

/** A path at which there is nothing yet. */
export function freshFolder(): string {
  return join(scratch, freshName())
}

/** A value for `--db`: the URL of an empty database, or a folder if there is no server. */
export async function freshDb(): Promise<string> {
  if (!url) return freshFolder()
  const name = freshName()
  await query(url, `create database ${name}`)
  return Object.assign(new URL(url), { pathname: name }).href
}
