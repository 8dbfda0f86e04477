// The time to the first byte of the reply, for a history of 1 MB that grows by a step with each call.
import { once } from 'node:events'
import { APIS } from '../e2e/support/model-server-apis.js'
import type { RequestFormat } from '../e2e/support/validate.js'
import { prose } from '../packages/core/src/conformance/history.js'
import { post, startBareProxy, startGateway, startUpstream } from './gateway-processes.js'
import { atMost, type Figure, median } from './storage-figures.js'

const BYTES = 1_000_000
const [WARM_UP, CALLS] = [15, 45]
/** Nothing is compacted in it, so the gateway forwards as much as the bare proxy does. */
const WINDOW = '4000000'

const parameters = { type: 'object' }
const SHAPES: Record<RequestFormat, { rest: object; step(id: string, text: string): object[] }> = {
  anthropic: {
    rest: { model: 'claude-sonnet-5', max_tokens: 4000, tools: [{ name: 'read', input_schema: parameters }] },
    step: (id, content) => [
      { role: 'assistant', content: [{ type: 'tool_use', id, name: 'read', input: {} }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content }] },
    ],
  },
  'openai-chat': {
    rest: { model: 'gpt-5', tools: [{ type: 'function', function: { name: 'read', parameters } }] },
    step: (id, content) => [
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id, type: 'function', function: { name: 'read', arguments: '{}' } }],
      },
      { role: 'tool', tool_call_id: id, content },
    ],
  },
  'openai-responses': {
    rest: { model: 'gpt-5', store: false, tools: [{ type: 'function', name: 'read', parameters }] },
    step: (call_id, output) => [
      { type: 'function_call', id: `fc_${call_id}`, call_id, name: 'read', arguments: '{}', status: 'completed' },
      { type: 'function_call_output', call_id, output },
    ],
  },
}

async function firstByteMs(url: string, headers: Record<string, string>, body: Buffer): Promise<number> {
  const started = performance.now()
  const response = await post(url, headers, body)
  const ended = once(response, 'end')
  await once(response, 'data')
  const ms = performance.now() - started
  await ended
  return ms
}

/** The median for each server. Every call goes to each of them, in an order that turns. */
async function medians(format: RequestFormat, urls: readonly string[]): Promise<number[]> {
  const [{ path, history: key }, { rest, step }] = [APIS[format], SHAPES[format]]
  const history: object[] = [{ role: 'user', content: 'Read every page.' }]
  let steps = 0
  const grow = (): number => history.push(...step(`call_${steps}`, prose(400, `page${steps++}`)))
  while (JSON.stringify(history).length < BYTES) grow()
  const times = urls.map((): number[] => [])
  for (let call = 0; call < WARM_UP + CALLS; call++, grow()) {
    const body = Buffer.from(JSON.stringify({ ...rest, stream: true, [key]: history }))
    const headers = { authorization: 'Bearer dummy-key', 'x-session-id': format, 'x-step': `${steps}` }
    for (const index of urls.map((_, place) => (place + call) % urls.length))
      times[index].push(await firstByteMs(`${urls[index]}/v1${path}`, headers, body))
  }
  return times.map((each) => median(each.slice(WARM_UP)))
}

export async function latency(db: string): Promise<Figure[]> {
  const upstream = await startUpstream()
  const servers = [
    upstream,
    await startBareProxy(upstream.url),
    await startGateway(upstream.url, db, '--window', WINDOW),
  ]
  const figures: Figure[] = []
  for (const format of Object.keys(SHAPES) as RequestFormat[]) {
    const [direct, ...through] = await medians(
      format,
      servers.map(({ url }) => url),
    )
    const [bare, ours] = through.map((ms) => ms - direct)
    figures.push({
      what: `Time added to the first byte, ${format}`,
      value: `${ours.toFixed(1)} ms; the bare proxy adds ${bare.toFixed(1)} ms; ${(ours / bare).toFixed(1)} times`,
      target: atMost(3, ours / bare),
    })
  }
  return figures
}
