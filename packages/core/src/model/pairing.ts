import { type Message, type ToolCall, toolCalls } from './message.js'

/** A message on the surface. */
export interface Node {
  readonly seq: number
  /** The seq at which it first arrived: its identity for pins and refs. A shortened copy has a later `seq`. */
  readonly origin: number
  readonly message: Message
}

export interface Exchange {
  readonly call: ToolCall
  /** Missing while the call is open. */
  readonly result?: Node | undefined
}

/**
 * The unit that no cut divides: an assistant message with the results of its calls, and with any other answer that
 * its provider ties to it. Any other node (a user's message, or a result that no call waits for) stands as a step of its own, with no exchanges.
 */
export interface Step {
  readonly first: Node
  readonly nodes: readonly Node[]
  readonly exchanges: readonly Exchange[]
}

/** Whether a codec has marked the message as the answer to something in the reply before it, such as an approval. */
function isAttached({ role, native }: Message): boolean {
  return role === 'user' && native?.unsent?.attached === true
}

/** The step that begins at `position`. The fold keeps each step's nodes together, so order alone pairs them. */
function stepAt(nodes: readonly Node[], position: number): Step | undefined {
  const first = nodes[position]
  if (!first) return undefined
  const exchanges: { call: ToolCall; result?: Node }[] = toolCalls(first.message).map((call) => ({ call }))
  const members = [first]
  for (let next = nodes[position + 1]; next; next = nodes[position + members.length]) {
    const { message } = next
    const open = message.role === 'tool' && exchanges.find(({ call, result }) => !result && call.id === message.callId)
    if (open) open.result = next
    else if (first.message.role !== 'assistant' || !isAttached(message)) break
    members.push(next)
  }
  return { first, nodes: members, exchanges }
}

export function stepsOf(nodes: readonly Node[]): Step[] {
  const steps: Step[] = []
  for (let position = 0, step = stepAt(nodes, 0); step; step = stepAt(nodes, position)) {
    steps.push(step)
    position += step.nodes.length
  }
  return steps
}

export function openCalls({ exchanges }: Step): ToolCall[] {
  return exchanges.flatMap(({ call, result }) => (result ? [] : [call]))
}
