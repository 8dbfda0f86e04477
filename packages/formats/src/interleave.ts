// Writes a history in which some messages are the host's own, to be sent as its own items, and the rest are ours.
import { isDeepStrictEqual } from 'node:util'
import { assistantMessage, type Message } from '#core'
import type { HostItems, Run } from './host-items.js'
import { pushAll } from './lists.js'

type Write = (messages: readonly Message[]) => readonly unknown[]

/** All the messages of a run, or else one message that has to be written. */
interface Piece {
  readonly messages: readonly Message[]
  readonly run?: Run
}

function piecesOf(messages: readonly Message[], hosts: HostItems): Piece[] {
  const pieces: Piece[] = []
  for (let at = 0, message = messages[0]; message; message = messages[at]) {
    const run = hosts.runOf(message)
    const isWhole = run?.messages.every((member, offset) => messages[at + offset] === member)
    const piece = run && isWhole ? { messages: run.messages, run } : { messages: [message] }
    pieces.push(piece)
    at += piece.messages.length
  }
  return pieces
}

function holds({ messages }: Piece, role: Message['role']): boolean {
  return messages.some((message) => message.role === role)
}

/** Pieces that are written together: a reply with its results, whose shapes depend on each other, and neighbours of ours. */
function groupsOf(pieces: readonly Piece[]): Piece[][] {
  const groups: Piece[][] = []
  let reply = -1
  for (const piece of pieces) {
    const last = groups.at(-1)
    if (holds(piece, 'assistant')) reply = groups.push([piece]) - 1
    else if (holds(piece, 'tool') && reply >= 0)
      pushAll(groups[reply] ?? [], [...groups.splice(reply + 1).flat(), piece])
    else if (last && !piece.run && !last.at(-1)?.run) last.push(piece)
    else groups.push([piece])
  }
  return groups
}

/** What the writer makes of a run where nothing around it has changed. */
function writtenAlone({ messages, history }: Run, write: Write): readonly unknown[] {
  const calls = messages.flatMap((message) => (message.role === 'tool' && history.calls.get(message.callId)) || [])
  const asked = calls.length > 0 && messages[0]?.role !== 'assistant' ? [assistantMessage(calls)] : []
  return write([...asked, ...messages]).slice(write(asked).length)
}

/** A run keeps the host's items unless the writer had to join it to a neighbour, or to change its shape to suit one. */
function writeGroup(group: readonly Piece[], write: Write): readonly unknown[] {
  if (group.every(({ run }) => run)) return group.flatMap(({ run }) => run?.items ?? [])
  const items = [...write(group.flatMap(({ messages }) => messages))]
  let from = 0
  for (const { run } of group) {
    const alone = run ? writtenAlone(run, write) : []
    const start = items.findIndex(
      (_, at) => at >= from && alone.every((item, offset) => isDeepStrictEqual(item, items[at + offset])),
    )
    if (!run || start < 0) continue
    items.splice(start, alone.length, ...run.items)
    from = start + run.items.length
  }
  return items
}

export function interleave(messages: readonly Message[], hosts: HostItems, write: Write): unknown[] {
  return groupsOf(piecesOf(messages, hosts)).flatMap((group) => writeGroup(group, write))
}
