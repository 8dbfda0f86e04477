// Finds the id for a client that gives none. Conversations that open alike share one, and the history tells them apart.
import { LRUCache } from 'lru-cache'
import {
  type Abortable,
  checkLimits,
  digest,
  fingerprint,
  LIMITS,
  type Message,
  memoize,
  poolOf,
  type Sessions,
} from '#core'
import type { ClientRequest } from './call.js'

/** Only this many items at each end of a history are read for it. */
const ITEMS_READ = 16
const ENDS_REMEMBERED = 10_000

/** The ids that this process has given, by how their histories ended. A client that trims keeps only its end. */
const byEnding = memoize((_: object) => new LRUCache<string, string>({ max: ENDS_REMEMBERED }))

/** From the last reply on, since many conversations end with the same words of a user. */
function endingOf(messages: readonly Message[], scope: unknown): string | undefined {
  const reply = messages.findLastIndex(({ role }) => role === 'assistant')
  return reply < 0 ? undefined : digest([scope, messages.slice(reply).map(fingerprint)])
}

export async function unnamedSession(
  sessions: Sessions,
  { api, body }: Pick<ClientRequest, 'api' | 'body'>,
  prefix: string,
  options: Abortable,
): Promise<string> {
  const { codec } = api.endpoint
  const given = body[codec.historyKey]
  function read(from: number, to?: number): readonly Message[] {
    const part = Array.isArray(given) ? given.slice(from, to) : (given ?? [])
    checkLimits(part, 'the history', LIMITS.requestBytes)
    return codec.read({ [codec.historyKey]: part }).messages
  }
  const [start, end] = [read(0, ITEMS_READ), read(-ITEMS_READ)]
  const first = start.find(({ source }) => source === 'human') ?? start[0]
  // The id is stored, and must not let anyone test a guess at what a filter erased.
  const [opening] = await poolOf(sessions).eraser.each(first ? [first] : [], options)
  const byOpening = `${prefix}chat-${digest(opening ? fingerprint(opening) : '').slice(0, 16)}`

  const [known, scope] = [byEnding(poolOf(sessions)), [sessions.tenant, prefix]]
  const lastReply = end.findLastIndex(({ role }) => role === 'assistant')
  const lastAsked = end.slice(0, Math.max(0, lastReply))
  const followed = known.get(endingOf(lastAsked, scope) ?? '') ?? byOpening
  const id = followed === byOpening || (await sessions.info(byOpening, options)) ? byOpening : followed
  const ending = endingOf(end, scope)
  if (ending) known.set(ending, id)
  return id
}
