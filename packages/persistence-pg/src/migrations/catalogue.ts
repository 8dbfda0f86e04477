import type { Migration } from './migration.js'

const BATCH = 5000

/** The catalogue's row for each session that `row` names. A key is the id, or the tenant, U+001F and the id. */
function entryOf(row: string): string {
  const separator = `strpos(${row}.id, chr(31))`
  return `${row}.id, left(${row}.id, greatest(${separator} - 1, 0)), substr(${row}.id, ${separator} + 1),
    (extract(epoch from ${row}.created_at) * 1000000)::bigint`
}

/**
 * Version 2. The catalogue has tables of its own, so `sessions` gains no column and no index: an append costs what it
 * did, and nothing large is rewritten. Triggers keep it complete, also for a worker of 0.1.0 that is still running.
 */
export const catalogue: Migration = {
  commit: (schema) => `
    -- The tenant is empty for a session that has none. "created" is in microseconds.
    create table ${schema}.catalogue (
      session text collate "C" primary key,
      tenant text collate "C" not null,
      id text collate "C" not null,
      created bigint not null,
      parent text collate "C",
      relation text,
      forked_at bigint
    );
    create index catalogue_newest on ${schema}.catalogue (created, session);
    create index catalogue_of_tenant on ${schema}.catalogue (tenant, created, session);
    create index catalogue_named on ${schema}.catalogue (id);
    create index catalogue_children on ${schema}.catalogue (tenant, parent, created, session) where parent is not null;

    -- The tenant and the time are repeated here, so that one index gives a label's sessions in order.
    create table ${schema}.labels (
      session text collate "C" not null references ${schema}.catalogue on delete cascade,
      key text collate "C" not null,
      value text collate "C" not null,
      tenant text collate "C" not null,
      created bigint not null,
      primary key (session, key)
    );
    create index labels_newest on ${schema}.labels (key, value, created, session);
    create index labels_of_tenant on ${schema}.labels (tenant, key, value, created, session);

    create function ${schema}.keep_catalogue() returns trigger language plpgsql
      security definer set search_path = pg_catalog, pg_temp as $$ begin
      if tg_op = 'DELETE' then
        delete from ${schema}.catalogue where session = old.id;
      else
        insert into ${schema}.catalogue values (${entryOf('new')}) on conflict do nothing;
      end if;
      return null;
    end $$;
    revoke execute on function ${schema}.keep_catalogue() from public;

    -- A role that worked before the upgrade goes on working.
    do $$ declare
      held record;
    begin
      for held in
        select case grantee when 0 then 'public' else grantee::regrole::text end as role, privilege_type as privilege
        from pg_class, aclexplode(relacl) where oid = '${schema}.sessions'::regclass and grantee <> relowner
      loop
        if held.privilege in ('SELECT', 'INSERT') then
          execute format('grant %s on ${schema}.catalogue, ${schema}.labels to %s', held.privilege, held.role);
        elsif held.privilege = 'UPDATE' then
          execute format('grant update, delete on ${schema}.labels to %s', held.role);
        end if;
      end loop;
    end $$;

    -- Last, since it makes appends wait until the commit.
    create trigger keep_catalogue after insert or delete on ${schema}.sessions
      for each row execute function ${schema}.keep_catalogue();
  `,
}

/** Version 3 enters the sessions that were there before. Its locks keep a session from being erased, not from growing. */
export const earlierSessions: Migration = {
  async prepare(send, schema) {
    for (let after: string | null | undefined = ''; typeof after === 'string'; ) {
      const rows: readonly { last: string | null }[] = await send(
        `with batch as (
          select id, created_at from ${schema}.sessions where id > $1 order by id limit ${BATCH} for key share
        ), entered as (
          insert into ${schema}.catalogue select ${entryOf('batch')} from batch on conflict do nothing
        )
        select max(id) as last from batch`,
        [after],
      )
      after = rows[0]?.last
    }
  },
}
