import { type Block, type Counter, type Header, type Message, memoize, type Node, type ToolSpec } from '#core'
import { isDeferredTool, TOOL_REFERENCE_KEYS } from '#dialects'
import { valuesAt } from './passed-through.js'

function withoutDeferredMembers(tool: ToolSpec): ToolSpec {
  const { native } = tool
  const members = native?.sent?.tools
  if (!native || !Array.isArray(members)) return tool
  return {
    ...tool,
    native: { ...native, sent: { ...native.sent, tools: members.filter((member) => !isDeferredTool(member)) } },
  }
}

/** The tools that the model is shown from the start. A deferred one takes no room until a search loads it. */
export function shownTools(tools: readonly ToolSpec[]): ToolSpec[] {
  return tools.filter(({ native }) => !isDeferredTool(native?.sent)).map(withoutDeferredMembers)
}

/** For each deferred tool, a header that shows it and nothing else. */
const deferredIn = memoize(({ tools = [] }: Header): Map<unknown, Header> => {
  const deferred = tools.filter(({ native }) => isDeferredTool(native?.sent))
  return new Map(deferred.map(({ native: _, ...spec }) => [spec.name, { tools: [spec] }]))
})

const referencesIn = memoize(({ blocks }: Message): unknown[] =>
  blocks.flatMap((block: Block) => (block.type === 'opaque' ? valuesAt(block.value, TOOL_REFERENCE_KEYS) : [])),
)

const ONE_TOOL: Header = { tools: [{ name: '' }] }

/**
 * `sizes` is the size of the messages before each node, and then of them all. This adds each deferred tool at the
 * first message that refers to it, where the provider puts its definition.
 */
export function withLoadedTools(
  sizes: readonly number[],
  header: Header,
  nodes: readonly Node[],
  counter: Counter,
): readonly number[] {
  const waiting = new Map(deferredIn(header))
  if (waiting.size === 0) return sizes
  let loaded = 0
  return sizes.map((size, position) => {
    const message = nodes[position - 1]?.message
    for (const name of message ? referencesIn(message) : []) {
      const alone = waiting.get(name)
      if (alone) loaded += Math.max(0, counter.header(alone) - counter.header(ONE_TOOL))
      waiting.delete(name)
    }
    return size + loaded
  })
}
