// Finds the conversation, among those under a host's id, in which the model called one of our tools, so that the tool
// reads that conversation and no other.

import { type Abortable, sleep } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { ToolCall } from '../model/message.js'
import { lastUsed, linksOf } from './links.js'
import type { Session } from './session.js'
import type { Sessions } from './sessions.js'

/** How long a tool keeps other calls from moving its session. It is limited because the tool may wait for such a call. */
const TOOL_TURN_MS = 2000

/** The origin of the reply that made the call. */
async function callerIn(session: Session, call: ToolCall, options: Abortable): Promise<number | undefined> {
  const { host } = session
  await host.transact(() => [], options)
  return host.index.callerOf(call)
}

/** Runs `work` while the session is on the branch of the reply at `origin`. */
async function onBranchOf<Result>(
  session: Session,
  origin: number,
  work: (session: Session) => Promise<Result>,
  options: Abortable,
): Promise<Result> {
  const { host } = session
  const { result } = await host.turns.run(async () => {
    await host.transact(async (state) => {
      const branch = host.index.counts(origin) ? undefined : host.index.leftWith(origin)
      if (!branch) return []
      const base = await host.stateOf(branch, state, options)
      return [host.rewind(state, base, base.head, base.nodes)]
    }, options)
    const result = work(session)
    const timer = new AbortController()
    await Promise.race([result, sleep(TOOL_TURN_MS, timer.signal)]).finally(() => timer.abort())
    return { result }
  }, options.signal)
  return result
}

/** Runs `work` in the session and on the branch that made the call. If no log has it, that is the session last used. */
export async function withCaller<Result>(
  sessions: Sessions,
  id: string,
  call: ToolCall,
  work: (session: Session) => Promise<Result>,
  options: Abortable,
): Promise<Result> {
  const root = await sessions.open(id, undefined, options)
  const linked = (await linksOf(root, options)).map(({ session }) => session)
  const used = lastUsed(sessions, id).filter((each) => each === id || linked.includes(each))
  for (const candidate of new Set([...used, id, ...linked.toReversed()])) {
    const session = await sessions.open(candidate, undefined, { ...options, linkOf: candidate === id ? undefined : id })
    const origin = await callerIn(session, call, options)
    if (origin !== undefined) return onBranchOf(session, origin, work, options)
  }
  if (used.length > 0 || linked.length === 0) return work(await sessions.open(used[0] ?? id, undefined, options))
  throw new FoldbackError('not-found', `several conversations share the id "${id}", and none of them has this call`)
}
