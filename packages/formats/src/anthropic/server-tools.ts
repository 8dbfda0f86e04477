import type { Fields } from '#core'
import { text } from '../content.js'
import { asFields, asList, typeOf } from '../json.js'
import { showOpaque } from '../translate.js'

const SERVER_CALL = /.+_tool_use$/
const SERVER_RESULT = /.+_tool_result$/

/** The halves whose other half is missing. A call may stay open only while nothing but results follows it. */
function unpaired(messages: readonly unknown[]): Set<unknown> {
  const halves = new Set<unknown>()
  const open = new Map<unknown, Fields>()
  for (const { role, content } of messages.map(asFields)) {
    for (const block of asList(content).map(asFields)) {
      const type = typeOf(block)
      if (type === 'tool_result' || (role !== 'user' && !type.includes('_tool_'))) continue
      if (SERVER_CALL.test(type)) open.set(block.id, block)
      else if (SERVER_RESULT.test(type)) {
        if (!open.delete(block.tool_use_id)) halves.add(block)
      } else {
        for (const call of open.values()) halves.add(call)
        open.clear()
      }
    }
  }
  return halves
}

/**
 * A server tool's call and its result may lie in two replies, and a compaction or an interruption can part them.
 * The half that is left is shown as text, unless it stood alone in what the host has `given` too.
 */
export function showUnpaired(messages: readonly unknown[], given: readonly unknown[] = []): readonly unknown[] {
  const halves = unpaired(messages)
  if (halves.size > 0) for (const block of unpaired(given)) halves.delete(block)
  if (halves.size === 0) return messages
  const shown = (value: unknown) => (halves.has(value) ? (showOpaque({ value }) ?? text(`[${typeOf(value)}]`)) : value)
  return messages.map((message) => {
    const blocks = asList(asFields(message).content)
    return blocks.some((block) => halves.has(block)) ? { ...asFields(message), content: blocks.map(shown) } : message
  })
}
