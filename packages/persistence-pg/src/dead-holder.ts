import { existsSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Sql } from 'postgres'

/** Lies among the claims from the removal of a dead process's claim until that process's leases have been ended. */
const DIED = 'holder-died'

/** The folder may hold any number of schemas, and the holder that comes next may use another than the last. */
const END_LEASES = `do $$ declare name text; begin
  for name in select table_schema from information_schema.columns
    where table_name = 'sessions' and column_name = 'lease_until'
  loop
    execute format('update %I.sessions set lease_until = now() - interval ''1 s'' where compaction is not null', name);
  end loop;
end $$`

export function noteDeath(claims: string): void {
  try {
    writeFileSync(join(claims, DIED), '')
  } catch {
    // The leases then run out by themselves.
  }
}

/** Makes the compactions of a holder that died orphans at once. An owner that is alive after all renews its lease. */
export async function endLeasesOfDead(claims: string, sql: Sql): Promise<void> {
  if (!existsSync(join(claims, DIED))) return
  await sql.unsafe(END_LEASES)
  rmSync(join(claims, DIED), { force: true })
}
