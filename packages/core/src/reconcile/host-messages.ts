import { isWithheld, type Message, toolCalls } from '../model/message.js'
import { type Node, type Step, stepsOf } from '../model/pairing.js'
import { lostReasoning } from '../surface/thinking.js'

/** A host's messages, each with the origins of the nodes that it was logged as. */
export type HostHistory = readonly { readonly message: Message; readonly origins: readonly number[] }[]

type Entry = HostHistory[number]
type Placed = { readonly message: Message; readonly at: number | undefined }

/** Whether the surface shows all of a message that the host holds: no copy stands for it, and it has its thinking. */
function isWhole(node: Node | undefined, { message }: Entry): boolean {
  if (!node || node.seq !== node.origin) return false
  // The model must get its reply back as it made it, and the host holds another.
  if (node.message.role === 'assistant' && node.message.withheld) return false
  return !lostReasoning(node) || !message.blocks.some(({ type }) => type === 'reasoning')
}

/** The host's messages that can be sent as they are. Those that share a node are sent together or not at all. */
function wholeEntries(nodes: readonly Node[], entriesOf: ReadonlyMap<number, readonly Entry[]>): Set<Entry> {
  const byOrigin = new Map(nodes.map((node) => [node.origin, node]))
  const whole = new Set<Entry>()
  for (const entries of entriesOf.values()) for (const entry of entries) whole.add(entry)
  const broken = [...whole].filter((entry) => !entry.origins.every((origin) => isWhole(byOrigin.get(origin), entry)))
  for (const entry of broken) {
    if (whole.delete(entry)) broken.push(...entry.origins.flatMap((origin) => entriesOf.get(origin) ?? []))
  }
  return whole
}

/** The host's ids for the calls of a step, where they differ from the log's. */
function hostsIds({ first, exchanges }: Step, reply: readonly Entry[]): Map<string, string> {
  const theirCalls = reply.flatMap(({ message }) => toolCalls(message))
  const shown = exchanges.filter(({ call }) => !isWithheld(first.message, call.id))
  const pairs = shown.map(({ call }, at) => [call.id, theirCalls[at]?.id ?? call.id] as const)
  return new Map(pairs.filter(([ours, theirs]) => ours !== theirs))
}

function withCallIds(message: Message, ids: ReadonlyMap<string, string>): Message {
  if (ids.size === 0 || message.role === 'user') return message
  if (message.role === 'tool') return { ...message, callId: ids.get(message.callId) ?? message.callId }
  const blocks = message.blocks.map((block) =>
    block.type === 'tool-call' ? { ...block, id: ids.get(block.id) ?? block.id } : block,
  )
  return { ...message, blocks }
}

/**
 * The messages of a request, with the host's own in the place of every node that is whole, so that a codec sends the
 * host's own items. The other nodes get the host's call ids, and pass through `adjust` with the host's version.
 */
export function withHostMessages(
  nodes: readonly Node[],
  history: HostHistory,
  adjust: (ours: Message, theirs: Message | undefined) => Message = (ours) => ours,
): Message[] {
  // A history may be a hundred times as long as the surface, so nothing is built for the rest of it.
  const entriesOf = new Map(nodes.map(({ origin }): [number, Entry[]] => [origin, []]))
  const positions = new Map<Entry, number>()
  for (let position = 0, entry = history[0]; entry; entry = history[++position]) {
    for (const origin of entry.origins) if (entriesOf.get(origin)?.push(entry)) positions.set(entry, position)
  }
  const whole = wholeEntries(nodes, entriesOf)
  const byPosition = ({ at = history.length }: Placed, { at: other = history.length }: Placed): number => at - other
  // A message that was logged as several nodes is sent in the place of the last.
  const lastNodes = new Map<Entry, Node>()
  for (const node of nodes) for (const entry of entriesOf.get(node.origin) ?? []) lastNodes.set(entry, node)

  const messages: Message[] = []
  for (const step of stepsOf(nodes)) {
    const placed: Placed[] = []
    for (const node of step.nodes) {
      const entries = entriesOf.get(node.origin) ?? []
      const [first] = entries
      if (first && whole.has(first)) {
        for (const entry of entries)
          if (lastNodes.get(entry) === node) placed.push({ message: entry.message, at: positions.get(entry) })
      } else {
        const ids = hostsIds(step, entriesOf.get(step.first.origin) ?? [])
        const at = node === step.first ? -1 : first && positions.get(first)
        placed.push({ message: withCallIds(adjust(node.message, first?.message), ids), at })
      }
    }
    // Hosts reorder the results of parallel calls. One that the host lacks goes last.
    for (const { message } of placed.sort(byPosition)) messages.push(message)
  }
  return messages
}
