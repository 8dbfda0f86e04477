import embedded from './embedded.cjs'

/** All that the embedded database is made of. */
export interface PgliteFiles {
  /** The script of its thread. */
  readonly thread: string
  readonly postgres: Uint8Array
  readonly initdb: Uint8Array
  /** What an installed Postgres has in its `share` and `lib` folders. */
  readonly shared: Uint8Array
}

export async function pgliteFiles(): Promise<PgliteFiles> {
  const unpacking = Promise.all([embedded.postgres(), embedded.initdb(), embedded.shared()])
  const thread = embedded.thread()
  const [postgres, initdb, shared] = await unpacking
  return { thread, postgres, initdb, shared }
}
