import type { Command } from 'commander'
import { withContext } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { print, printJson, report, table } from '../terminal.js'

export function addSessions(program: Command): void {
  program
    .command('sessions')
    .description('list the sessions')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(({ db, json }: DbFlags & JsonFlags) =>
      withContext({ db }, async (ctx) => {
        const locked = new Map<string, string>()
        for await (const { session, live } of ctx.log.locked({ signal }))
          locked.set(session, live ? 'running' : 'orphaned')
        const rows = []
        for await (const { id, format, head, createdAt, updatedAt } of ctx.sessions.list({ signal })) {
          const [created, updated] = [createdAt, updatedAt].map((time) => new Date(time).toISOString())
          rows.push({
            id,
            format,
            events: head + 1,
            createdAt: created,
            updatedAt: updated,
            compaction: locked.get(id) ?? null,
          })
        }
        if (json) return printJson(rows)
        if (rows.length === 0) return report('There are no sessions.')
        const cells = rows.map(({ id, events, updatedAt = '', compaction }) => [
          id,
          events,
          updatedAt,
          compaction ?? '',
        ])
        await print(table(['SESSION', 'EVENTS', 'UPDATED', 'COMPACTION'], cells))
      }),
    )
}
