import type { Migration } from './migration.js'

/**
 * Redaction, and rows that repeat parts of earlier ones. The new columns rewrite no table. `rewrite` runs with its
 * caller's rights, so it needs the right to update events, which a worker lacks, and row-level security applies to it.
 */
export const redaction: Migration = {
  commit: (schema) => `
    create or replace function ${schema}.refuse_change() returns trigger language plpgsql as $$ begin
      if tg_op = 'UPDATE' and current_setting('foldback_redaction.running', true) = 'on' then return null; end if;
      raise insufficient_privilege using
        message = format('the log is append-only: %s of %s is refused', tg_op, tg_table_name),
        hint = 'To erase a whole session, run foldback delete. To erase a text, run foldback redact.';
    end $$;

    alter table ${schema}.sessions add column rewritten_at bigint not null default -1;
    alter table ${schema}.events add column bases bigint[];

    -- Rows up to the head "seen" are replaced, and later ones are added. It is a function so that each statement sees
    -- what was committed before the session's row was locked: no snapshot that was being saved outlives it.
    create function ${schema}.rewrite(
      session_id text, of_incarnation uuid, seen bigint, batch_id text, releases boolean, label_changes json,
      firsts bigint[], lasts bigint[], types text[], base_lists text[], bodies text[]
    ) returns boolean language plpgsql set search_path = pg_catalog, pg_temp as $$ begin
      update ${schema}.sessions set head = lasts[cardinality(lasts)], rewritten_at = lasts[cardinality(lasts)],
        compaction = case when not releases then compaction end
      where id = session_id and incarnation = of_incarnation and head = seen;
      if not found then return false; end if;

      perform set_config('foldback_redaction.running', 'on', true);
      update ${schema}.events set body = given.body, bases = nullif(given.bases, '{}')::bigint[]
      from unnest(lasts, base_lists, bodies) as given (last, bases, body)
      where session = session_id and last_seq = given.last;
      perform set_config('foldback_redaction.running', 'off', true);

      insert into ${schema}.events (session, batch, first_seq, last_seq, type, body)
      select session_id, batch_id, added.* from unnest(firsts, lasts, types, bodies) as added (first, last, type, body)
      where added.first > seen;
      delete from ${schema}.snapshots where session = session_id;
      delete from ${schema}.labels using json_each_text(label_changes) as change
      where session = session_id and labels.key = change.key and change.value is null;
      update ${schema}.labels set value = change.value from json_each_text(label_changes) as change
      where session = session_id and labels.key = change.key;
      return true;
    end $$;
  `,
}
