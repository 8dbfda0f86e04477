import postgres, { type Options, type Sql } from 'postgres'

const INT8 = 20

/** The driver as both backends use it. It connects at its first statement. */
export function driver(url: string, options: Options): Sql {
  return postgres(url, {
    // Seqs and times are far below 2^53.
    types: { int8: { from: INT8, parse: Number } },
    fetch_types: false,
    onnotice: () => undefined,
    ...options,
  })
}

/** The driver on the embedded database's one session, which must never close. No PG* variable overrides a setting. */
export function singleSession(options: Options): Sql {
  return driver('postgres://postgres@embedded:5432/postgres', {
    max: 1,
    max_lifetime: null,
    idle_timeout: 0,
    connect_timeout: 0,
    ssl: false,
    target_session_attrs: null,
    ...options,
  })
}
