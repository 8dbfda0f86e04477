import { LRUCache } from 'lru-cache'
import { memoize } from '../base/memoize.js'
import type { Abortable } from '../base/waiting.js'
import { sleep } from '../base/waiting.js'
import { loadNodes } from '../log/replay.js'
import { FoldbackError, hasCode } from '../model/errors.js'
import type { Header } from '../model/header.js'
import type { Message, ToolCall } from '../model/message.js'
import { assistantMessage, toolCalls } from '../model/message.js'
import { fingerprint } from '../reconcile/fingerprint.js'
import type { HostHistory } from '../reconcile/host-messages.js'
import type { Codec } from '../seams/codec.js'
import type { SessionState } from '../surface/state.js'
import { HostLog } from './host-log.js'
import { candidatesFor, linksOf } from './links.js'
import type { Session } from './session.js'
import type { Sessions } from './sessions.js'
import type { PreparedRequest } from './step-loop.js'
import { sync } from './sync.js'

/** How often a call syncs again because another worker moved the session before its request was derived. */
const MAX_RESYNCS = 8
/** The pause before the first of those is up to this long, so that two workers fall out of step. It doubles each time. */
const RESYNC_PAUSE_MS = 10
const IDS_REMEMBERED = 1024

/** The parts of a context that a host's call needs. */
interface Host {
  readonly sessions: Sessions
  readonly tools: { declareIn(header: Header): Header }
}

export interface HostedOptions extends Abortable {
  readonly codec: Codec
  readonly header: Header
  /** `link` gives another conversation under the same id a session of its own. */
  readonly onMismatch: 'link' | 'fail'
}

/** For each of a host's ids, the session that this process last derived a request from. */
const lastUsed = memoize((_: Sessions) => new LRUCache<string, string>({ max: IDS_REMEMBERED }))

/** Syncs, and makes room. Undefined if another worker's call came between the two. */
async function tryPreparing<Body>(
  { tools }: Host,
  session: Session,
  messages: readonly Message[],
  write: (state: SessionState, history: HostHistory) => Body,
  options: HostedOptions,
): Promise<PreparedRequest<Body> | undefined> {
  const { codec } = options
  const { history, head } = await sync(session, (header) => tools.declareIn(header), messages, options)
  const request = await session.prepare({ ...codec, request: () => undefined }, options).catch((error) => {
    if (!hasCode(error, 'reply-conflict')) throw error
  })
  const { state } = session
  if (!request || state.changedAt > request.basis || HostLog.of(session).wasOvertaken(head)) return undefined
  return { ...request, body: write(state, history) }
}

/**
 * The first part of a step for a host that owns its history: finds the session and the branch that the history belongs
 * to, stores what is new, makes room, and has `write` turn the surface into a request.
 */
export async function prepareHosted<Body>(
  host: Host,
  id: string,
  messages: readonly Message[],
  write: (state: SessionState, history: HostHistory) => Body,
  options: HostedOptions,
): Promise<[Session, PreparedRequest<Body>]> {
  const { signal, onMismatch } = options
  const root = await host.sessions.open(id, undefined, { signal })
  for await (const candidate of onMismatch === 'fail' ? [id] : candidatesFor(root, messages, { signal })) {
    const session = candidate === id ? root : await host.sessions.open(candidate, undefined, { signal })
    try {
      for (let tries = 0; tries <= MAX_RESYNCS; tries++) {
        const request = await HostLog.of(session).turns.run(
          () => tryPreparing(host, session, messages, write, options),
          signal,
        )
        if (!request) {
          await sleep(Math.random() * RESYNC_PAUSE_MS * 2 ** tries, signal)
          continue
        }
        lastUsed(host.sessions).set(id, session.id)
        return [session, request]
      }
      break
    } catch (error) {
      if (onMismatch === 'fail' || !hasCode(error, 'session-mismatch')) throw error
    }
  }
  throw new FoldbackError('reply-conflict', `other workers kept changing session "${id}" under this call; try again`)
}

/** Whether the session has a reply that made this call. If a rewind has left that reply, the session returns to it. */
async function returnToCall(session: Session, call: ToolCall, options: Abortable): Promise<boolean> {
  const host = HostLog.of(session)
  let isCaller = false
  await host.transact(async (state) => {
    const origin = host.index.callerOf(call.id)
    if (origin === undefined) return []
    const reply = (await loadNodes(session.log, [origin], options)).get(origin)?.message
    const alone = (each: ToolCall): string => fingerprint(assistantMessage([each]))
    isCaller = reply !== undefined && toolCalls(reply).some((own) => own.id === call.id && alone(own) === alone(call))
    const branch = isCaller && !host.index.counts(origin) ? host.index.leftWith(origin) : undefined
    if (!branch) return []
    const base = await host.stateOf(branch, state, options)
    return [host.rewind(state, base, base.head, base.nodes)]
  }, options)
  return isCaller
}

/**
 * The session, among those under a host's id, in which the model made a call of one of our tools, so that it reads its
 * own conversation and no other. If no log has the call, it is the session that this process last used for the id.
 */
export async function sessionOfCall(
  sessions: Sessions,
  id: string,
  call: ToolCall,
  options: Abortable,
): Promise<Session> {
  const root = await sessions.open(id, undefined, options)
  const linked = (await linksOf(root, options)).map(({ session }) => session)
  const last = lastUsed(sessions).get(id)
  for (const candidate of new Set([last ?? id, id, ...linked.toReversed()])) {
    const session = await sessions.open(candidate, undefined, options)
    if (await returnToCall(session, call, options)) return session
  }
  if (last !== undefined || linked.length === 0) return sessions.open(last ?? id, undefined, options)
  throw new FoldbackError('not-found', `several conversations share the id "${id}", and none of them has this call`)
}
