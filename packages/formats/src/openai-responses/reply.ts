import type { AssistantMessage, Block, Fields, Usage } from '#core'
import { cutOff, mapObjects, notAReply, replyError } from '../content.js'
import { asCount, asFields, asList, asText, defined } from '../json.js'
import { opaque } from '../native.js'
import { FORMAT } from './items.js'
import { readReplyItem } from './read.js'

const LAST_EVENTS: readonly unknown[] = ['response.completed', 'response.incomplete', 'response.failed']

/** `input_tokens` includes what was cached. */
function readUsage(value: unknown): Usage | undefined {
  const usage = asFields(value)
  const input = asCount(usage.input_tokens)
  if (input === undefined) return undefined
  const details = asFields(usage.input_tokens_details)
  return defined({
    input,
    output: asCount(usage.output_tokens) ?? 0,
    cacheRead: asCount(details.cached_tokens),
    cacheWrite: asCount(details.cache_write_tokens),
    reasoning: asCount(asFields(usage.output_tokens_details).reasoning_tokens),
  })
}

function stopOf({ status, incomplete_details, output }: Fields, blocks: readonly Block[]): AssistantMessage['stop'] {
  if (status === 'cancelled') return 'aborted'
  if (status === 'incomplete') return asFields(incomplete_details).reason === 'content_filter' ? 'refusal' : 'length'
  if (blocks.some(({ type }) => type === 'tool-call')) return 'tool-call'
  const parts = asList(output).flatMap((item) => asList(asFields(item).content))
  return parts.some((part) => asFields(part).type === 'refusal') ? 'refusal' : 'end'
}

export function reply(response: unknown): AssistantMessage {
  const wire = asFields(response)
  if (wire.error) throw replyError(FORMAT, wire.error)
  if (!Array.isArray(wire.output)) throw notAReply(FORMAT, response)
  const blocks = mapObjects(wire.output, 'item', (item) => readReplyItem(item) ?? [opaque(FORMAT, item)]).flat()
  const outcome = { model: asText(wire.model), stop: stopOf(wire, blocks), usage: readUsage(wire.usage) }
  return { role: 'assistant', source: 'model', blocks, ...defined(outcome) }
}

/** Only finished items count: encrypted reasoning may be incomplete until then. Some servers list none at the end. */
export function streamedReply(chunks: readonly unknown[]): AssistantMessage {
  const events = chunks.map(asFields)
  const failure = events.find(({ type }) => type === 'error')
  if (failure) throw replyError(FORMAT, failure.error ?? failure)
  const last = events.findLast(({ type }) => LAST_EVENTS.includes(type))
  if (!last) throw cutOff(FORMAT)
  const response = asFields(last.response)
  const finished = events.filter(({ type }) => type === 'response.output_item.done').map(({ item }) => item)
  return reply({ ...response, output: asList(response.output).length > 0 ? response.output : finished })
}
