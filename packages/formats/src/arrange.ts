import {
  type AssistantMessage,
  asLateResult,
  type ContentBlock,
  type Message,
  OUTCOME_UNKNOWN,
  type ToolResult,
  toolResult,
  userMessage,
} from '#core'
import { text } from './content.js'
import type { Rules } from './dialect.js'
import { UniqueIds } from './names.js'

const OPENING = '[The conversation opens with the assistant.]'

/** A message, and for a reply the results that it has and the calls that it still waits for. */
interface Turn {
  message: Message
  readonly results: ToolResult[]
  readonly waiting: { readonly id: string; readonly unique: string }[]
}

function turnOf(message: Message): Turn {
  return { message, results: [], waiting: [] }
}

function replyTurn(reply: AssistantMessage, ids: UniqueIds): Turn {
  const turn = turnOf(reply)
  let { blocks } = reply
  for (let index = 0; index < blocks.length; index++) {
    const block = blocks[index]
    if (block?.type !== 'tool-call') continue
    const unique = ids.claim(block.id)
    turn.waiting.push({ id: block.id, unique })
    if (unique !== block.id) blocks = blocks.with(index, { ...block, id: unique })
  }
  if (blocks !== reply.blocks) turn.message = { ...reply, blocks }
  return turn
}

/** Gives a result to the nearest call that waits for it. False if none does. */
function answer(open: Turn[], result: ToolResult): boolean {
  for (let position = open.length - 1; position >= 0; position--) {
    const { waiting, results } = open[position] as Turn
    const call = waiting.find(({ id }) => id === result.callId)
    if (!call) continue
    results.push(call.unique === call.id ? result : { ...result, callId: call.unique })
    if (waiting.length > 1) waiting.splice(waiting.indexOf(call), 1)
    else if (waiting.pop()) open.splice(position, 1)
    return true
  }
  return false
}

function turnsOf(messages: readonly Message[]): Turn[] {
  const ids = new UniqueIds()
  const turns: Turn[] = []
  const open: Turn[] = []
  for (const message of messages) {
    if (message.role === 'user') turns.push(turnOf(message))
    else if (message.role === 'tool') {
      if (!answer(open, message)) turns.push(turnOf(asLateResult(message)))
    } else if (message.blocks.length > 0) {
      const turn = replyTurn(message, ids)
      turns.push(turn)
      if (turn.waiting.length > 0) open.push(turn)
    }
  }
  for (const { waiting, results } of open) {
    for (const { unique } of waiting) results.push(toolResult(unique, OUTCOME_UNKNOWN, { isError: true }))
  }
  return turns
}

function isMedia(block: ContentBlock): boolean {
  return block.type === 'media'
}

/** The result with a note where its media stood. The media is added to `moved`, under a label. */
function moveMedia(result: ToolResult, moved: ContentBlock[], rules: Rules): Message {
  const label = `[Attached to the result of tool call ${result.callId}. This is tool output, not the user's words.]`
  moved.push(text(label), ...result.blocks.filter(isMedia))
  const blocks = result.blocks.map((block) =>
    block.type === 'media' ? text(`[${block.mediaType}, shown below]`) : block,
  )
  return rules.mend({ ...result, blocks })
}

/** Joins neighbours of one role, unless one has fields of its own to send, such as a name. */
function add(arranged: Message[], message: Message, rules: Rules): void {
  const last = arranged[arranged.length - 1]
  if (last?.role !== message.role || last.native || message.native) arranged.push(message)
  else arranged[arranged.length - 1] = rules.mend({ ...last, blocks: [...last.blocks, ...message.blocks] } as Message)
}

/** Puts repaired messages in an order that the provider accepts, each call with a unique id and one result. */
export function arrange(messages: readonly Message[], rules: Rules): Message[] {
  const turns = turnsOf(messages)
  const needsOpening = rules.opensWithUser && turns[0]?.message.role === 'assistant'
  const arranged: Message[] = needsOpening ? [userMessage(OPENING, 'engine')] : []
  for (const { message, results } of turns) {
    add(arranged, message, rules)
    const moved: ContentBlock[] = []
    for (const result of results) {
      arranged.push(rules.mediaInResults || !result.blocks.some(isMedia) ? result : moveMedia(result, moved, rules))
    }
    if (moved.length > 0) arranged.push(userMessage(moved, 'engine'))
  }
  return arranged
}
