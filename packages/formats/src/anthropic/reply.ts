import { type AssistantMessage, type Fields, parseJson, type Usage } from '#core'
import { cutOff, notAReply, replyError } from '../content.js'
import { asCount, asFields, asList, asText, defined } from '../json.js'
import { FORMAT, readReply } from './read.js'

const STOPS = new Map<unknown, AssistantMessage['stop']>([
  ['end_turn', 'end'],
  ['stop_sequence', 'end'],
  ['tool_use', 'tool-call'],
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'window'],
  ['refusal', 'refusal'],
])

/** `input_tokens` leaves out what was cached. Of several iterations, the last tells what occupies the window. */
function readUsage(value: unknown): Usage | undefined {
  const whole = asFields(value)
  const iteration = asList(whole.iterations).findLast((item) => asFields(item).type !== 'advisor_message')
  const last = iteration === undefined ? whole : asFields(iteration)
  const fresh = asCount(last.input_tokens)
  if (fresh === undefined) return undefined
  const [cacheRead, cacheWrite] = [last.cache_read_input_tokens, last.cache_creation_input_tokens].map(asCount)
  return defined({
    input: fresh + (cacheRead ?? 0) + (cacheWrite ?? 0),
    output: asCount(last.output_tokens) ?? 0,
    cacheRead,
    cacheWrite,
    reasoning: asCount(asFields(whole.output_tokens_details).thinking_tokens),
  })
}

/** What a response says about its reply. */
export function outcomeOf({ model, stop_reason, usage }: Fields): Pick<AssistantMessage, 'model' | 'stop' | 'usage'> {
  return defined({ model: asText(model), stop: STOPS.get(stop_reason), usage: readUsage(usage) })
}

export function reply(response: unknown): AssistantMessage {
  const wire = asFields(response)
  if (wire.error) throw replyError(FORMAT, wire.error)
  if (!Array.isArray(wire.content)) throw notAReply(FORMAT, response)
  return { ...readReply({ role: 'assistant', content: wire.content }), ...outcomeOf(wire) }
}

/** Every field of a delta is a piece of the block's field of that name, except a citation and a signature. */
function grow(block: Fields, { type: _, citation, signature, ...pieces }: Fields): Fields {
  const grown = Object.entries(pieces).map(([key, piece]) => [
    key,
    typeof piece === 'string' ? (asText(block[key]) ?? '') + piece : (piece ?? block[key] ?? null),
  ])
  const citations = citation ? [...asList(block.citations), citation] : undefined
  return { ...block, ...Object.fromEntries(grown), ...defined({ citations, signature }) }
}

/** A delta's counts are totals so far, but compatible servers give nulls or zeros for the input that they told at the start. */
function laterUsage(before: unknown, delta: unknown): Fields {
  const given = Object.entries(asFields(delta)).filter(([, field]) => field !== null)
  const tellsInput = given.some(([key, count]) => key.endsWith('input_tokens') && count)
  const news = given.filter(([key]) => tellsInput || !key.endsWith('input_tokens'))
  return { ...asFields(before), ...Object.fromEntries(news) }
}

export function streamedReply(chunks: readonly unknown[]): AssistantMessage {
  let response: Fields = {}
  const blocks = new Map<unknown, Fields>()
  for (const { type, index, message, content_block, delta, usage, error } of chunks.map(asFields)) {
    if (type === 'error') throw replyError(FORMAT, error)
    if (type === 'message_start') response = asFields(message)
    if (type === 'content_block_start') blocks.set(index, asFields(content_block))
    if (type === 'content_block_delta') blocks.set(index, grow(blocks.get(index) ?? {}, asFields(delta)))
    if (type === 'message_delta') {
      response = { ...response, ...asFields(delta), usage: laterUsage(response.usage, usage) }
    }
  }
  if (!response.stop_reason) throw cutOff(FORMAT)
  const parts = [...blocks.values()]
  const content = parts.map(({ partial_json: json, ...block }) => ({
    ...block,
    input: parseJson(`${json}`) ?? block.input,
  }))
  const whole = reply({ ...response, content })
  // Arguments that the output cap cut short are kept as far as they came.
  const kept = whole.blocks.map((block, position) => {
    const json = asText(parts[position]?.partial_json)
    return block.type === 'tool-call' && json && parseJson(json) === undefined ? { ...block, arguments: json } : block
  })
  return { ...whole, blocks: kept }
}
