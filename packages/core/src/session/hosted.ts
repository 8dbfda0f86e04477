import { sleep } from '../base/waiting.js'
import { deadlineOf } from '../compaction/deadline.js'
import type { Eraser } from '../erase/eraser.js'
import type { Decide } from '../log/journal.js'
import { FoldbackError, hasCode } from '../model/errors.js'
import { headerEvents, messageEvent } from '../model/events.js'
import type { Conversation, Header } from '../model/header.js'
import type { AssistantMessage, Message } from '../model/message.js'
import type { Labels } from '../model/names.js'
import type { Node } from '../model/pairing.js'
import type { HostHistory } from '../reconcile/host-messages.js'
import type { Codec } from '../seams/codec.js'
import type { Llm, WithLlm } from '../seams/llm.js'
import { isRedactedSince, type SessionState } from '../surface/state.js'
import { checkUnredacted, inheritRedactions } from './after-redaction.js'
import { candidatesFor, lastUsed, markUsed } from './links.js'
import type { ReadyOptions } from './making-room.js'
import type { ReplyOptions, Session } from './session.js'
import { inMemory, type Sessions } from './sessions.js'
import type { Prepared } from './step-loop.js'
import { openSubAgent } from './sub-agents.js'
import { type HostSyncOptions, sync } from './sync.js'
import type { Synced } from './sync-planner.js'

/** How often a call syncs again because another worker moved the session before its request was derived. */
const MAX_RESYNCS = 8
/** The pause before the first of those is up to this long, so that two workers fall out of step. It doubles each time. */
const RESYNC_PAUSE_MS = 10

/** The parts of a context that a host's call needs. */
interface Host {
  readonly sessions: Sessions
  readonly tools: { declareIn(header: Header): Header }
}

export interface HostedOptions extends WithLlm {
  readonly codec: Codec
  readonly header: Header
  /** Set if no message is ever changed in place. */
  readonly isImmutable?: boolean | undefined
  /** `link` gives another conversation under the same id a session of its own. */
  readonly onMismatch: 'link' | 'fail'
  readonly labels?: Labels | undefined
  /** The session whose sub-agent this one is. */
  readonly parent?: string | undefined
  /** When the step began. Its deadline counts from there. */
  readonly startedAt?: number | undefined
  /** Called after each sync of a session that erases text, for the parts of the request that are not messages. */
  readonly onErasing?: (eraser: Eraser) => Promise<void>
  /** Nodes as the host's request carries them. With it, the request to `llm` begins as the host's own did. */
  readonly asSent?: (shown: { header: Header; nodes: readonly Node[] }, history: HostHistory) => Conversation
}

/** The step's own model, given the host's own messages in the place of those from the log. */
function withHostItems({ llm, asSent }: HostedOptions, session: Session, { history, head }: Synced): Llm | undefined {
  if (!llm || !asSent) return llm
  return {
    header: llm.header,
    complete(request, options) {
      checkUnredacted(session, head)
      const { prefix } = request
      const sent = asSent({ header: request.header, nodes: prefix ?? [] }, history)
      const messages = prefix ? [...sent.messages, ...request.messages.slice(-1)] : request.messages
      return llm.complete({ ...request, header: sent.header, messages }, options)
    },
  }
}

/**
 * Appends a reply. If another call has moved the session since the request was derived from `asked`, the session
 * returns there first: the reply belongs to that branch, and our tools find their conversation by it.
 */
async function recordOnBranch(
  session: Session,
  asked: SessionState,
  reply: AssistantMessage,
  { signal, followedBy = [] }: ReplyOptions,
): Promise<AssistantMessage> {
  const { host } = session
  if (!host.wasOvertaken(asked.head)) {
    try {
      return await session.appendReply(reply, asked.head, { signal, followedBy })
    } catch (error) {
      if (!hasCode(error, 'reply-conflict')) throw error
    }
  }
  const message = { ...reply }
  const decide: Decide = (now) => {
    const back = [host.rewind(now, asked, asked.head, asked.nodes), ...headerEvents(now.header, asked.header)]
    // After those events the log gives the same request again.
    message.basis = now.head + back.length
    return [...back, messageEvent(message), ...followedBy]
  }
  await host.turns.run(() => host.transact(decide, { signal }), signal)
  return message
}

/** Syncs, and makes room. Undefined if another worker's call came between the two. */
async function tryPreparing<Body>(
  { tools }: Host,
  session: Session,
  messages: readonly Message[],
  write: (state: SessionState, history: HostHistory, session: Session) => Body,
  options: HostedOptions & HostSyncOptions,
): Promise<Prepared<Body> | undefined> {
  const { codec } = options
  const synced = await sync(session, (header) => tools.declareIn(header), messages, options)
  if (!synced) return undefined
  const { history, head } = synced
  const { eraser } = session.host
  if (!eraser.isIdle) await options.onErasing?.(eraser)
  const llm = withHostItems(options, session, synced)
  const { deadline = deadlineOf(session, options.startedAt) } = options
  const ready: ReadyOptions = { ...options, llm, deadline, isCaughtUp: true }
  const request = await session.prepare({ ...codec, request: () => undefined }, ready).catch((error) => {
    if (!hasCode(error, 'reply-conflict')) throw error
  })
  const { state } = session
  if (!request || state.changedAt > request.basis || session.host.wasOvertaken(head)) return undefined
  if (isRedactedSince(state, head)) return undefined
  return {
    session,
    llm,
    request: { ...request, body: write(state, history, session) },
    record: (reply, followedBy) => recordOnBranch(session, state, reply, { signal: options.signal, followedBy }),
  }
}

function unlessDeleted(error: unknown): undefined {
  if (!hasCode(error, 'session-deleted')) throw error
}

/**
 * The first part of a step for a host that owns its history: finds the session and the branch that the history belongs
 * to, stores what is new, makes room, and has `write` turn the surface into a request.
 */
export async function prepareHosted<Body>(
  host: Host,
  id: string,
  messages: readonly Message[],
  write: (state: SessionState, history: HostHistory, session: Session) => Body,
  options: HostedOptions,
): Promise<Prepared<Body>> {
  const { signal, onMismatch, labels, parent } = options
  const tryIn = (session: Session, mayBeBehind = false): Promise<Prepared<Body> | undefined> =>
    session.host.turns.run(() => tryPreparing(host, session, messages, write, { ...options, mayBeBehind }), signal)

  // Most calls go on from the last one of this process. They need no read: the append fails if the log has moved.
  const [last] = lastUsed(host.sessions, id)
  const warm = last && (last === id || onMismatch === 'link') && inMemory(host.sessions, id, last, labels)
  const atOnce = warm && (await tryIn(warm, true).catch(unlessDeleted))
  if (atOnce) return atOnce

  const root = await (parent === undefined
    ? host.sessions.open(id, undefined, { signal, labels })
    : openSubAgent(host.sessions, id, messages, { signal, labels, parent }))
  for await (const candidate of onMismatch === 'fail'
    ? [id]
    : candidatesFor(host.sessions, root, messages, { signal })) {
    const session = candidate === id ? root : await host.sessions.open(candidate, undefined, { signal, linkOf: id })
    if (session !== root) await inheritRedactions(session, root, { signal })
    try {
      for (let tries = 0; tries <= MAX_RESYNCS; tries++) {
        const prepared = await tryIn(session)
        if (!prepared) {
          await sleep(Math.random() * RESYNC_PAUSE_MS * 2 ** tries, signal)
          continue
        }
        markUsed(host.sessions, id, session.id)
        return prepared
      }
      break
    } catch (error) {
      if (onMismatch === 'fail' || !hasCode(error, 'session-mismatch')) throw error
    }
  }
  throw new FoldbackError('reply-conflict', `other workers kept changing session "${id}" under this call; try again`)
}
