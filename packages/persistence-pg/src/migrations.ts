import type { Sql } from 'postgres'
import { FoldbackError } from '#core'

/** One a version, in order. A migration that has been released is never edited. */
const MIGRATIONS: readonly ((schema: string) => string)[] = [
  (schema) => `
    do $$ begin
      if to_regnamespace('${schema}') is null then create schema ${schema}; end if;
    end $$;

    create table ${schema}.foldback_migrations (
      version integer primary key,
      applied_at timestamptz not null default now()
    );

    -- The spare room lets an append move the head within its page, touching no index.
    create table ${schema}.sessions (
      id text collate "C" primary key,
      incarnation uuid not null default gen_random_uuid(),
      format integer not null,
      head bigint not null default -1,
      created_at timestamptz not null default now(),
      updated_at timestamptz not null default now(),
      compaction text,
      lease_until timestamptz
    ) with (fillfactor = 70);
    create index sessions_locked on ${schema}.sessions (id) where compaction is not null;

    -- The body is JSON in a text column: jsonb rejects U+0000 and lone surrogates, and reorders keys.
    create table ${schema}.events (
      session text collate "C" not null,
      first_seq bigint not null,
      last_seq bigint not null,
      batch text not null,
      type text not null,
      body text not null,
      primary key (session, last_seq)
    );

    create table ${schema}.snapshots (
      session text collate "C" not null references ${schema}.sessions on delete cascade,
      key text collate "C" not null,
      seq bigint not null,
      body text not null,
      primary key (session, key)
    );

    create function ${schema}.refuse_change() returns trigger language plpgsql as $$ begin
      raise insufficient_privilege using
        message = format('the log is append-only: %s of %s is refused', tg_op, tg_table_name),
        hint = 'To erase a whole session, run foldback delete.';
    end $$;
    create trigger append_only before update or truncate on ${schema}.events
      for each statement execute function ${schema}.refuse_change();
    create trigger whole_sessions_only before delete on ${schema}.events
      for each statement when (pg_trigger_depth() = 0) execute function ${schema}.refuse_change();
    create trigger append_only before truncate on ${schema}.sessions
      for each statement execute function ${schema}.refuse_change();

    -- It runs with its owner's rights, so no other role needs the right to delete events.
    create function ${schema}.erase_events() returns trigger language plpgsql
      security definer set search_path = pg_catalog, pg_temp as $$ begin
      delete from ${schema}.events where session = old.id;
      return null;
    end $$;
    revoke execute on function ${schema}.erase_events() from public;
    create trigger erase_events after delete on ${schema}.sessions
      for each row execute function ${schema}.erase_events();
  `,
]

/** 0 if the tables do not exist yet. It fails with `newer-format` on those of a later release. */
export async function schemaVersion(sql: Sql, schema: string): Promise<number> {
  const table = `"${schema}".foldback_migrations`
  const [found] = await sql`select 1 where to_regclass(${table}) is not null`
  if (!found) return 0
  const [row] = await sql<{ version: number }[]>`select max(version) as version from ${sql(schema)}.foldback_migrations`
  const version = row?.version ?? 0
  if (version <= MIGRATIONS.length) return version
  const what = `schema "${schema}" is at version ${version}, and this release knows only ${MIGRATIONS.length}`
  throw new FoldbackError('newer-format', `${what}; upgrade foldback`)
}

/**
 * Each migration goes as one message, which is one transaction, so a worker that stalls holds no lock.
 * Of workers that start together one wins; the others fail, and find the work done.
 */
export async function migrate(sql: Sql, schema: string): Promise<void> {
  for (let version = await schemaVersion(sql, schema); ; version++) {
    const migration = MIGRATIONS[version]
    if (!migration) return
    const record = `insert into "${schema}".foldback_migrations (version) values (${version + 1})`
    try {
      await sql.unsafe(`${migration(`"${schema}"`)}; ${record}`)
    } catch (error) {
      if ((await schemaVersion(sql, schema)) <= version) throw error
    }
  }
}
