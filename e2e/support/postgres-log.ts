import { setTimeout as sleep } from 'node:timers/promises'
import { onTestFinished } from 'vitest'
import { Context, type ContextOptions, type Session, textOf } from '#core'
import { PostgresLog, type PostgresLogOptions } from '#persistence-pg'

/** A context on Postgres that ends with the test. */
export async function workerOn(log: PostgresLogOptions, options?: ContextOptions): Promise<Context> {
  const ctx = new Context(options)
  onTestFinished(() => ctx.dispose())
  await ctx.plugin(PostgresLog, log)
  return ctx
}

export async function textsOf(session: Session): Promise<string[]> {
  return (await session.originals()).map(textOf)
}

/** The seqs that `events$` gives from now on. */
export function follow(session: Session): number[] {
  const seqs: number[] = []
  session.events$.subscribe(({ seq }) => seqs.push(seq))
  return seqs
}

/** Waits for as long as the test may run. */
export async function until(holds: () => unknown): Promise<void> {
  let over = false
  onTestFinished(() => {
    over = true
  })
  while (!over && !(await holds())) await sleep(10)
}
