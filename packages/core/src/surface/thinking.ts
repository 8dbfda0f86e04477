import { memoize } from '../base/memoize.js'
import type { AssistantMessage, Message } from '../model/message.js'
import type { Node } from '../model/pairing.js'
import { viewOf } from '../shorten/placeholder.js'
import type { SessionState } from './state.js'

const stripped = new WeakSet<Message>()

const reasoningIn = memoize(
  (reply: AssistantMessage) => reply.blocks.filter((block) => block.type === 'reasoning'),
  Object.isFrozen,
)

export function hasReasoning({ message }: Node): boolean {
  return message.role === 'assistant' && reasoningIn(message).length > 0
}

/** The node without its reasoning, if it arrived at or before the seq `through`. */
export function withoutReasoningThrough(node: Node, through: number): Node {
  const { message } = node
  if (node.origin > through || message.role !== 'assistant' || !hasReasoning(node)) return node
  const blocks = message.blocks.filter((block) => block.type !== 'reasoning')
  const view = viewOf(message, { ...message, blocks })
  stripped.add(view)
  return { ...node, message: view }
}

/** Whether the node had reasoning that it is now shown without. */
export function lostReasoning({ message }: Node): boolean {
  return stripped.has(message)
}

/**
 * Whether a reply's thinking is bound to a history that we have changed since. What a host does to its own history and
 * prompt is between it and its provider, so only our own edits count: checkpoints, shortened copies and undos.
 */
function followsOurEdit({ nodes, undoneAt }: SessionState): boolean {
  const checkpoints = nodes.filter(({ message }) => message.role === 'user' && message.checkpoint)
  let editedAt = checkpoints.reduce((last, { seq }) => Math.max(last, seq), undoneAt)
  return nodes.some((node) => {
    const { seq, origin, message } = node
    if (seq !== origin || message.source === 'engine') editedAt = Math.max(editedAt, seq)
    return message.role === 'assistant' && hasReasoning(node) && (message.basis ?? origin) < editedAt
  })
}

/** Whether signed thinking on the surface has lost text, or may hold a redacted text in its signature. */
export function hasRedactedThinking({ nodes, redactedAt = -1 }: SessionState): boolean {
  return nodes.some(({ origin, message }) => {
    if (message.role !== 'assistant') return false
    const isEarlier = (message.basis ?? origin) < redactedAt
    return reasoningIn(message).some(({ altered, signature }) => altered || (isEarlier && signature))
  })
}

/** Whether the provider would refuse some thinking on the surface, because the history before it has changed. */
export function hasStaleThinking(state: SessionState): boolean {
  const { header, nodes, rewrittenAt } = state
  const isStale = nodes.some((node) => node.origin <= rewrittenAt && hasReasoning(node))
  return isStale && (!header.hostOwned || followsOurEdit(state))
}
