// A host's id narrows the search, and the history picks the session. The first conversation under an id has the session
// of that name. Each other one, such as a title request or a sub-agent, has a linked session, which the first lists.

import { LRUCache } from 'lru-cache'
import { digest } from '../base/json.js'
import { memoize } from '../base/memoize.js'
import type { Abortable } from '../base/waiting.js'
import type { LogReader } from '../log/replay.js'
import { LINK_EVENT, type Link, linkOf } from '../model/link.js'
import type { Message } from '../model/message.js'
import { sessionKey } from '../model/names.js'
import { fingerprint } from '../reconcile/fingerprint.js'
import { type Pool, poolOf } from './pool.js'
import type { Session } from './session.js'
import type { Sessions } from './sessions.js'

/** Beside those with the same opening, how many links are tried for a history that has lost its opening. */
const LINKS_TRIED = 32
const IDS_REMEMBERED = 1024
/** Leaves room for the hash in a session id of 256 characters. */
const ID_STEM = 240
const HASH_LENGTH = 12

const used = memoize((_: Pool) => new LRUCache<string, readonly string[]>({ max: IDS_REMEMBERED }))

/** The sessions that this process has derived requests from under a host's id, the latest first. */
export function lastUsed(sessions: Sessions, id: string): readonly string[] {
  return used(poolOf(sessions)).get(sessionKey({ id, tenant: sessions.tenant })) ?? []
}

export function markUsed(sessions: Sessions, id: string, session: string): void {
  const latest = [...new Set([session, ...lastUsed(sessions, id)])].slice(0, LINKS_TRIED)
  used(poolOf(sessions)).set(sessionKey({ id, tenant: sessions.tenant }), latest)
}

/** It is stored, so it is taken after the filters. Redactions are left out: it must stay the same after one. */
async function openingOf(sessions: Sessions, messages: readonly Message[], options: Abortable): Promise<string> {
  const firstReply = messages.findIndex(({ role }) => role === 'assistant')
  const opening = await poolOf(sessions).eraser.each(
    messages.slice(0, firstReply < 0 ? undefined : firstReply),
    options,
  )
  return digest(opening.map(fingerprint)).slice(0, 16)
}

const stemOf = (id: string): string => `${id.slice(0, ID_STEM).toWellFormed()}~`

function linkId(id: string, opening: string, count: number): string {
  return stemOf(id) + digest([id, opening, count]).slice(0, HASH_LENGTH)
}

/** A fork, or a log imported under another id, also holds the links of the session that it came from. */
export function ownLinks(id: string, links: readonly Link[]): Link[] {
  const alike = links.filter(({ session }) => session.slice(0, -HASH_LENGTH) === stemOf(id))
  if (id.length < ID_STEM) return alike
  // Long ids may share their stem.
  return alike.filter(({ session, opening }) => alike.some((_, count) => session === linkId(id, opening, count)))
}

export async function linksOf(root: Session, options: Abortable): Promise<readonly Link[]> {
  const { host } = root
  await host.transact(() => [], options)
  return ownLinks(root.id, host.index.links)
}

/** The ids of the sessions that may hold a history, likeliest first. Asking past the last makes a new linked session. */
export async function* candidatesFor(
  sessions: Sessions,
  root: Session,
  messages: readonly Message[],
  options: Abortable,
): AsyncIterable<string> {
  const links = await linksOf(root, options)
  const opening = links.length > 0 ? await openingOf(sessions, messages, options) : undefined
  const alike = links.filter((link) => link.opening === opening)
  const newestFirst = (some: readonly Link[]): string[] => some.map(({ session }) => session).reverse()
  const listed = new Set(newestFirst(links))
  const recent = [...new Set([...lastUsed(sessions, root.id).filter((id) => listed.has(id)), ...listed])]
  // Without a reply, a history can be recognised only by its opening.
  const others = messages.some(({ role }) => role === 'assistant') ? recent.slice(0, LINKS_TRIED) : []
  yield* new Set([...newestFirst(alike), root.id, ...others])
  const own = opening ?? (await openingOf(sessions, messages, options))
  for (let count = alike.length; ; count++) yield await addLink(root, own, count, options)
}

/** The id depends only on the opening and on how many links have it, so workers that race agree on it. */
async function addLink(root: Session, opening: string, count: number, options: Abortable): Promise<string> {
  const session = linkId(root.id, opening, count)
  const { host } = root
  const isListed = (): boolean => host.index.links.some((link) => link.session === session)
  await host.transact(() => (isListed() ? [] : [{ type: LINK_EVENT, data: { session, opening } }]), options)
  return session
}

/** The sessions that a log links to. It is not folded, so that a broken one can still be erased with its links. */
export async function linkedIn(id: string, log: LogReader, options: Abortable): Promise<string[]> {
  const links: Link[] = []
  for await (const page of log.read(options)) links.push(...page.flatMap((event) => linkOf(event) ?? []))
  return ownLinks(id, links).map(({ session }) => session)
}
