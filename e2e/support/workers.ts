import { onTestFinished } from 'vitest'
import { z } from 'zod'
import { Context, type ContextOptions, definePlugin, type EventLog, MemoryEventLog, type Session } from '#core'

const GivenLog = definePlugin({
  name: 'GivenLog',
  provides: ['log'],
  options: z.strictObject({ log: z.custom<EventLog>() }),
  start: (scope, { log }) => scope.provide('log', log),
})

/** A context that ends with the test. Workers that are given one log behave as processes on one database. */
export async function worker(log: EventLog = new MemoryEventLog(), options: ContextOptions = {}) {
  const ctx = new Context(options)
  onTestFinished(() => ctx.dispose())
  await ctx.plugin(GivenLog, { log })
  return ctx
}

export async function eventsOf(session: Session, from = 0) {
  const events = []
  for await (const page of session.log.read({ from })) events.push(...page)
  return events
}

export async function typesOf(session: Session, from = 0) {
  return (await eventsOf(session, from)).map(({ type }) => type)
}

/** A promise that the test settles, to hold work at a chosen point. */
export function gate<T = void>() {
  let open!: (value: T) => void
  const opened = new Promise<T>((resolve) => {
    open = resolve
  })
  return { open, opened }
}
