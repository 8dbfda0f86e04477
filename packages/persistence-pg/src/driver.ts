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
