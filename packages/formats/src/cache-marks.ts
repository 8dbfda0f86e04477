import { type Fields, isFields } from '#core'
import { text } from './content.js'
import { asFields, asList } from './json.js'

const MAX_MARKS = 4

function collect(items: unknown, marked: Fields[]): Fields[] {
  if (!Array.isArray(items)) return marked
  for (const item of items) {
    if (!isFields(item)) continue
    if (typeof item.content === 'object') collect(item.content, marked)
    if (item.cache_control) marked.push(item)
  }
  return marked
}

function isLongLived({ cache_control }: Fields): boolean {
  return asFields(cache_control).ttl === '1h'
}

/**
 * A host moves its `cache_control` along as the history grows, and the log keeps every place that it has been. The
 * header's last marks and the history's newest stay. A short-lived mark may not stand before a long-lived one.
 */
export function limitCacheMarks({ tools, system, messages }: Fields): void {
  const [fixed, moving] = [collect(system, collect(tools, [])), collect(messages, [])]
  const kept = fixed.slice(-(MAX_MARKS - Math.min(moving.length, 1)))
  if (moving.length > 0) kept.push(...moving.slice(-(MAX_MARKS - kept.length)))
  const lastLong = kept.findLastIndex(isLongLived)
  const valid = new Set(kept.filter((item, index) => index > lastLong || isLongLived(item)))
  for (const item of [...fixed, ...moving]) if (!valid.has(item)) delete item.cache_control
}

/** Anthropic looks for a cached prefix only back from a breakpoint. Ours goes on the last block before the instruction. */
export function markBreakpoint(body: Fields): void {
  const last = asList(body.messages).slice(-2).map(asFields)
  // A host's own message may hold a string, which has no place for a mark.
  for (const message of last) {
    if (typeof message.content === 'string') message.content = [text(message.content)]
  }
  const block = last.flatMap(({ content }) => asList(content).map(asFields)).at(-2)
  if (!block) return
  block.cache_control ??= { type: 'ephemeral' }
  limitCacheMarks(body)
}
