import type { Fields } from '#core'
import { text } from '../content.js'
import { asFields, asList, typeOf } from '../json.js'
import { showOpaque } from '../translate.js'

const SERVER_CALL = /.+_tool_use$/
const SERVER_RESULT = /.+_tool_result$/

/**
 * A server tool's call and its result may lie in two replies, and a compaction or an interruption can part them.
 * The half that is left is shown as text. A call may stay open only while nothing but results follows it.
 */
export function showUnpaired(messages: readonly unknown[]): void {
  const open = new Map<unknown, () => void>()
  for (const { role, content } of messages.map(asFields)) {
    const blocks = asList(content) as Fields[]
    for (const [position, block] of blocks.entries()) {
      const type = typeOf(block)
      if (type === 'tool_result' || (role === 'assistant' && !type.includes('_tool_'))) continue
      const show = (): void => {
        blocks[position] = { ...(showOpaque({ value: block }) ?? text(`[${type}]`)) }
      }
      if (SERVER_CALL.test(type)) open.set(block.id, show)
      else if (SERVER_RESULT.test(type)) {
        if (!open.delete(block.tool_use_id)) show()
      } else {
        for (const showCall of open.values()) showCall()
        open.clear()
      }
    }
  }
}
