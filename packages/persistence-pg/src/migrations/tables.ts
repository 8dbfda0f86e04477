import type { Migration } from './migration.js'

/** Version 1, as 0.1.0 released it. */
export const tables: Migration = {
  commit: (schema) => `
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
}
