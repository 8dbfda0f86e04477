// What a warm call through a wrapped client costs, beside one JSON.stringify of the host's array. The provider is a
// function that answers at once, so the whole call counts as ours, the SDK's own work too.
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { FaultyNetwork } from '../e2e/support/postgres-proxy.js'
import { prose } from '../packages/core/src/conformance/history.js'
import { median, type Table, timed, whole } from './storage-figures.js'

const CALLS = 41
const WARM_UP = 20

type Message = OpenAI.ChatCompletionMessageParam

function reply(step: number): OpenAI.ChatCompletionAssistantMessageParam {
  const call = { name: 'read', arguments: JSON.stringify({ path: `src/part${step}.ts` }) }
  return {
    role: 'assistant',
    content: `Reading part ${step}.`,
    tool_calls: [{ id: `c${step}`, type: 'function', function: call }],
  }
}

const result = (step: number): Message => ({ role: 'tool', tool_call_id: `c${step}`, content: `${step}: ${prose(60)}` })

async function measure(url: string, length: number): Promise<string[]> {
  const network = await FaultyNetwork.before(url)
  // Notifications are sent apart from any call, at most once in 20 ms by a whole process, and nothing waits for them.
  const ctx = await createFoldback({ db: { url: network.url, notify: false } })
  const messages: Message[] = [{ role: 'user', content: 'Read every part.' }]
  let step = 0
  for (; messages.length < length; step++) messages.push(reply(step), result(step))
  const fetch = async () =>
    Response.json({ choices: [{ index: 0, finish_reason: 'tool_calls', message: reply(step) }] })
  const provider = new OpenAI({ apiKey: 'dummy', baseURL: 'http://127.0.0.1', fetch })
  const client = withFoldback(ctx, { client: provider, session: `calls-${length}`, window: 128_000 })
  const samples: { ours: number; json: number; trips: number }[] = []
  for (let call = 0; call < WARM_UP + CALLS; call++, step++) {
    const before = network.roundTrips
    const ours = await timed(() => client.chat.completions.create({ model: 'gpt-5', messages }))
    const json = await timed(async () => JSON.stringify(messages))
    if (call >= WARM_UP) samples.push({ ours, json, trips: network.roundTrips - before })
    messages.push(reply(step), result(step))
  }
  await ctx.dispose()
  await network.close()
  const [ours = 0, json = 0, trips = 0] = (['ours', 'json', 'trips'] as const).map((key) =>
    median(samples.map((each) => each[key])),
  )
  return [whole(length), String(trips), `${ours.toFixed(1)} ms`, (ours / json).toFixed(2)]
}

export async function calling(url: string): Promise<Table> {
  const titles = ["Messages in the host's array", 'Round trips', 'Time', 'Over `JSON.stringify` of the array']
  return { titles, rows: [await measure(url, 10_000), await measure(url, 50_000)] }
}
