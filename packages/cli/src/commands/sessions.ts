import type { Command } from 'commander'
import { type Context, type SessionInfo, type SessionPage, sessionKey } from '#core'
import { withStored } from '../context.js'
import {
  type DbFlags,
  dbFlag,
  type JsonFlags,
  jsonFlag,
  labelFlag,
  prefixFlag,
  type SelectionFlags,
  wholeNumber,
} from '../flags.js'
import { signal } from '../interrupt.js'
import { nameIn, selectionOf } from '../naming.js'
import { print, printJson, report, table } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags, SelectionFlags {
  parent?: string
  limit?: number
  cursor?: string
}

async function listed(ctx: Context, flags: Flags): Promise<SessionPage> {
  const { parent, limit, cursor } = flags
  const selection = { ...selectionOf(ctx, flags), parent, signal }
  if (limit !== undefined || cursor !== undefined) return ctx.sessions.page({ ...selection, limit, cursor })
  const sessions = []
  for await (const info of ctx.sessions.list(selection)) sessions.push(info)
  return { sessions }
}

function rowOf(ctx: Context, info: SessionInfo, compaction: string | undefined) {
  const { id, tenant = null, labels = {}, parent = null, format, head } = info
  const [createdAt, updatedAt = ''] = [info.createdAt, info.updatedAt].map((time) => new Date(time).toISOString())
  const name = nameIn(ctx, info)
  return {
    id,
    tenant,
    name,
    labels,
    parent,
    format,
    events: head + 1,
    createdAt,
    updatedAt,
    compaction: compaction ?? null,
  }
}

function cellsOf({ name, events, updatedAt, compaction, parent, labels }: ReturnType<typeof rowOf>) {
  const origin = parent ? `${parent.relation} of ${parent.id}${parent.at === undefined ? '' : ` at ${parent.at}`}` : ''
  const pairs = Object.entries(labels).map((label) => label.join('='))
  return [name, events, updatedAt, compaction ?? '', origin, pairs.join(' ')]
}

export function addSessions(program: Command): void {
  program
    .command('sessions')
    .summary('list the sessions')
    .description("Lists the sessions, the newest first. Without --tenant it lists every tenant's, as TENANT/ID.")
    .addOption(labelFlag('only sessions with this label'))
    .addOption(prefixFlag())
    .option('--parent <id>', 'only the forks, linked sessions and sub-agents of this session')
    .option('--limit <count>', 'list at most this many, up to 1000, and report the cursor of the rest', wholeNumber(1))
    .option('--cursor <cursor>', 'go on where an earlier listing stopped')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((flags: Flags) =>
      withStored(flags, async (ctx) => {
        const locked = new Map<string, string>()
        for await (const { session, live } of ctx.log.locked({ signal }))
          locked.set(sessionKey({ id: session, tenant: ctx.tenant }), live ? 'running' : 'orphaned')
        const { sessions, cursor } = await listed(ctx, flags)
        const rows = sessions.map((info) => rowOf(ctx, info, locked.get(sessionKey(info))))
        if (flags.json) await printJson(rows)
        else if (rows.length === 0) report('There are no sessions.')
        else await print(table(['SESSION', 'EVENTS', 'UPDATED', 'COMPACTION', 'FROM', 'LABELS'], rows.map(cellsOf)))
        if (cursor) report(`There are more: --cursor ${cursor}`)
      }),
    )
}
