// Some agents start a sub-agent with their own whole history. As a fork of that session it has the parent's checkpoints,
// so its first request hits the parent's cache, and no summary is paid for twice.
import { type Abortable, pacer } from '../base/waiting.js'
import { hasCode } from '../model/errors.js'
import type { Message } from '../model/message.js'
import { lineUp } from '../reconcile/host-array.js'
import { inheritRedactions } from './after-redaction.js'
import { linksOf } from './links.js'
import { poolOf } from './pool.js'
import type { Session } from './session.js'
import type { OpenOptions, Sessions } from './sessions.js'

/** How many of the conversations under the parent's id are compared with the history. */
const CONVERSATIONS_TRIED = 8

/** The last event that a session shares with a history, if they share a reply. */
async function sharedUpTo(
  session: Session,
  messages: readonly Message[],
  options: Abortable,
): Promise<number | undefined> {
  const { host } = session
  let at: number | undefined
  await host.transact(async ({ head }) => {
    const erased = await host.eraser.each(messages, options)
    const { relation, branch, sharesFirstReply } = await lineUp(host.index, erased, pacer(options.signal))
    const isShared = sharesFirstReply && !branch && (relation.kind === 'extends' || relation.kind === 'diverges')
    at = isShared ? (relation.at ? relation.at.origin - 1 : head) : undefined
    return []
  }, options)
  return at
}

/** Makes the session `id` as a fork, if it does not exist and its history repeats one under the id `parent`. */
async function forkIfRepeating(
  sessions: Sessions,
  id: string,
  parent: string,
  messages: readonly Message[],
  options: Abortable,
): Promise<void> {
  const isKnown = poolOf(sessions).peek({ id, tenant: sessions.tenant }) !== undefined
  if (isKnown || !messages.some(({ role }) => role === 'assistant') || (await sessions.info(id, options))) return
  try {
    const links = await linksOf(await sessions.get(parent, options), options)
    for (const source of [parent, ...links.map(({ session }) => session).reverse()].slice(0, CONVERSATIONS_TRIED)) {
      const at = await sharedUpTo(await sessions.get(source, options), messages, options)
      if (at !== undefined) return void (await sessions.fork(source, id, { at, ...options }))
    }
  } catch (error) {
    // The parent has gone, or another worker has made the session meanwhile.
    if (!hasCode(error, 'not-found', 'session-deleted', 'session-mismatch')) throw error
  }
}

/** Opens the session of a host's sub-agent. A new one erases what was redacted from its parent, which hands that on. */
export async function openSubAgent(
  sessions: Sessions,
  id: string,
  messages: readonly Message[],
  options: OpenOptions & { parent: string },
): Promise<Session> {
  const { parent, signal } = options
  await forkIfRepeating(sessions, id, parent, messages, { signal })
  const session = await sessions.open(id, undefined, options)
  if (session.state.nodes.length > 0) return session
  const source = await sessions.get(parent, { signal }).catch((error) => {
    if (!hasCode(error, 'not-found', 'session-deleted')) throw error
  })
  if (source) await inheritRedactions(session, source, { signal })
  return session
}
