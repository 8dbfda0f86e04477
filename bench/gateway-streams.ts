// Many callers, each of which always has a stream open, in conversations that are compacted as they go. A conversation
// ends after `turns`, so that the load is steady: a client whose history only grows sends more with every request.
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { query } from '../e2e/support/postgres-cluster.js'
import { prose } from '../packages/core/src/conformance/history.js'
import { post, startGateway, startUpstream } from './gateway-processes.js'
import { atMost, type Figure, median, whole } from './storage-figures.js'

const CALLERS = 200
const [CHUNKS, PAUSE_MS] = [40, 500]
const SAMPLES = 20
/** A worker keeps a conversation in memory for a minute after its last call. */
const SETTLE_MS = 70_000

export async function streams(db: string, minutes: number, turns: number): Promise<Figure[]> {
  const upstream = await startUpstream()
  const gateway = await startGateway(upstream.url, db, '--window', '4000')
  const until = Date.now() + minutes * 60_000
  const counts = { open: 0, ended: 0, broken: 0, crossed: 0 }

  async function converse(index: number): Promise<void> {
    const name = `caller${index}x`
    // All give the same session id, so only their credentials keep them apart.
    const headers = { authorization: `Bearer dummy-${name}`, 'x-session-id': 'same', 'x-pace': `${CHUNKS} ${PAUSE_MS}` }
    let messages: object[] = []
    await sleep((index / CALLERS) * CHUNKS * PAUSE_MS)
    for (let turn = index; Date.now() < until; turn++) {
      if (turn % turns === 0) messages = []
      messages.push({ role: 'user', content: `I am ${name}.\n${prose(300, `turn${turn}`)}` })
      const response = await post(
        `${gateway.url}/v1/chat/completions`,
        headers,
        JSON.stringify({ model: 'gpt-5', stream: true, messages }),
      )
      counts.open++
      const events = await text(response)
      const content = events.match(/(?<="content":")[^"]*/g)?.join('')
      counts.open--
      counts.ended++
      if (events.match(/caller\d+x/g)?.some((other) => other !== name)) counts.crossed++
      if (content !== `${name} `.repeat(CHUNKS)) {
        counts.broken++
        console.error(`${name} got a stream that ends: ${JSON.stringify(events.slice(-300))}`)
      }
      messages.push({ role: 'assistant', content })
    }
  }

  const samples: (NodeJS.MemoryUsage & { open: number })[] = []
  async function watch(): Promise<void> {
    for (let left = SAMPLES - 1; left >= 0; left--) {
      await sleep(Math.max(0, until - (left * minutes * 60_000) / SAMPLES - Date.now()))
      samples.push({ open: counts.open, ...(await gateway.memory()) })
    }
  }
  await Promise.all([watch(), ...Array.from({ length: CALLERS }, (_, index) => converse(index))])
  await sleep(SETTLE_MS)
  const settled = await gateway.memory()

  const [{ passes }] = await query(
    db,
    "select count(*)::int as passes from foldback.events where type = 'compaction/end'",
  )
  const quarters = (mb: (sample: NodeJS.MemoryUsage) => number): number[] =>
    [0, 1, 2, 3].map((at) => median(samples.slice((at * SAMPLES) / 4, ((at + 1) * SAMPLES) / 4).map(mb)) / 2 ** 20)
  const growth = (what: string, mb: number[]): Figure => ({
    what: `${what}, in each quarter of the run`,
    value: `${mb.map(whole).join(', ')} MB; the last is ${(mb[3] / mb[1]).toFixed(2)} times the second`,
    target: atMost(1.1, mb[3] / mb[1]),
  })
  return [
    {
      what: `Streams in ${minutes} minutes`,
      value: `${whole(counts.ended)}, with ${median(samples.map(({ open }) => open))} open at once, and ${whole(passes)} passes`,
    },
    {
      what: "Streams that showed another caller's words",
      value: `${counts.crossed}`,
      target: atMost(0, counts.crossed),
    },
    { what: 'Streams that were not whole', value: `${counts.broken}`, target: atMost(0, counts.broken) },
    growth(
      'Heap and buffers after a collection',
      quarters(({ heapUsed, external }) => heapUsed + external),
    ),
    growth(
      'Resident memory',
      quarters(({ rss }) => rss),
    ),
    {
      what: 'Heap and buffers once the conversations have been idle for a minute',
      value: `${whole((settled.heapUsed + settled.external) / 2 ** 20)} MB`,
    },
  ]
}
