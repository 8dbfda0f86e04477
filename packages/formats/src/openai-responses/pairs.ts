import type { Fields } from '#core'
import { asFields, asText, typeOf } from '../json.js'
import { addTo } from '../lists.js'
import { showOpaque } from '../translate.js'
import { CALLS, callAnswered, isAnswer } from './items.js'

/** What ties an item to others, unless it is a call or an output that we pair ourselves. */
function linkOf(item: Fields): string | undefined {
  if (CALLS.has(item.type) || callAnswered(item.type)) return undefined
  return asText(item.type === 'mcp_approval_request' ? item.id : (item.approval_request_id ?? item.call_id))
}

function groupsOf(items: readonly unknown[]): Map<string, Fields[]> {
  const groups = new Map<string, Fields[]>()
  for (const item of items.map(asFields)) {
    const link = linkOf(item)
    if (link !== undefined) addTo(groups, link, item)
  }
  return groups
}

/**
 * An approval's request, its response and the call that followed belong together, as do a hosted call and its output.
 * If a compaction has taken one of those that the host has `given`, the others are shown as text: an answer alone is
 * refused, and an approval without its call would be carried out again.
 */
export function showUnpaired(items: readonly unknown[], given?: readonly unknown[]): readonly unknown[] {
  const groups = groupsOf(items)
  if (groups.size === 0) return items
  const before = given && groupsOf(given)
  const callIds = new Set(items.map(asFields).flatMap(({ type, call_id }) => (CALLS.has(type) ? [call_id] : [])))
  const halves = new Set<unknown>()
  for (const [link, group] of groups) {
    const opensWithAnswer = isAnswer(group[0]) && !callIds.has(link)
    const isBroken = before ? group.length < (before.get(link)?.length ?? 0) : opensWithAnswer
    if (isBroken) for (const item of group) if (item.type !== 'mcp_call') halves.add(item)
  }
  if (halves.size === 0) return items
  const shown = (value: unknown) => ({
    role: isAnswer(value) ? 'user' : 'assistant',
    content: showOpaque({ value })?.text ?? `[${typeOf(value)}]`,
  })
  return items.map((item) => (halves.has(item) ? shown(item) : item))
}
