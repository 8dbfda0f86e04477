import { randomUUID } from 'node:crypto'
import { type Context, Queue, type Session, type SessionInfo, verifyLog } from '#core'
import type { Random } from './agent.js'
import { eventsIn } from './audit.js'
import { digestOf } from './reports.js'

export const FORK_PREFIX = 'fork-'
/** Every redaction also goes through the forks, so only a few are kept once they have been checked. */
const FORKS_KEPT = 4

/** Forks near the end, where brackets are open and results are missing. */
export async function forkSomewhere(ctx: Context, { id, state }: Session, random: Random): Promise<string> {
  const at = Math.max(0, state.head - Math.floor(random() * 30))
  return (await ctx.sessions.fork(id, FORK_PREFIX + randomUUID(), { at, labels: { at: `${at}` } })).id
}

/** A fork that exists at all is whole: in the catalogue, in its events, and with no lock. */
export async function auditFork(ctx: Context, { id, parent, labels }: SessionInfo): Promise<string[]> {
  if (parent?.at === undefined || labels?.at !== `${parent.at}`) return [`fork ${id} lacks its lineage or its label`]
  const { at } = parent
  const verification = await verifyLog(await ctx.log.open(id))
  if (!verification.ok) return [`fork ${id} does not verify: ${verification.problem}`]
  const [own, inherited] = [await eventsIn(ctx, id), await eventsIn(ctx, parent.id)]
  const isWhole = own[at + 1]?.type === 'session/fork' && !verification.openCompaction
  const isSame = digestOf(own.slice(0, at + 1)) === digestOf(inherited.slice(0, at + 1))
  return isWhole && isSame ? [] : [`fork ${id} is not its parent as of event ${at}`]
}

/** Checks each fork once, while the workers go on. */
export class ForkWatch {
  readonly seen = new Set<string>()
  readonly #turns = new Queue()

  constructor(readonly ctx: Context) {}

  sweep(acknowledged: readonly string[]): Promise<string[]> {
    return this.#turns.run(async () => {
      const problems: string[] = []
      let count = 0
      for await (const info of this.ctx.sessions.list({ prefix: FORK_PREFIX })) {
        if (!this.seen.has(info.id)) problems.push(...(await auditFork(this.ctx, info)))
        this.seen.add(info.id)
        if (++count > FORKS_KEPT) await this.ctx.sessions.delete(info.id)
      }
      return [...problems, ...acknowledged.filter((id) => !this.seen.has(id)).map((id) => `fork ${id} is lost`)]
    })
  }
}
