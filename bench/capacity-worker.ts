// One worker of bench/capacity.ts: it steps its sessions as fast as it can, on a model that answers at once.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { type Session, toolResult, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { prose } from '../packages/core/src/conformance/history.js'

export interface Orders {
  readonly url: string
  readonly sessions: number
  /** Whether each step finds its session out of memory, as when a balancer sends it to any worker. */
  readonly isCold: boolean
  readonly seconds: number
}

export interface Outcome {
  /** How long each step took, with the append of its result. */
  readonly ms: number[]
  readonly cpuMs: number
  readonly bytesPerSession: number
}

const HEADER = { model: 'gpt-5', window: 32_000 }
const RESULT_WORDS = 400
/** Sessions begin at every size up to the threshold, so that their passes do not all come at once. */
const MOST_STEPS_BEFORE = 50
const AT_ONCE = 16

const { url, sessions, isCold, seconds }: Orders = JSON.parse(process.argv[2] ?? '')
const ctx = await createFoldback({ db: { url, poolSize: 4 }, maxIdleSessions: isCold ? 1 : sessions + 1 })

function reply() {
  const call = { name: 'bash', arguments: JSON.stringify({ command: `make ${randomUUID()}` }) }
  const message = {
    role: 'assistant',
    content: prose(30),
    tool_calls: [{ id: randomUUID(), type: 'function', function: call }],
  }
  return { choices: [{ index: 0, message, finish_reason: 'tool_calls' }] }
}

function resultOf({ blocks }: ReturnType<typeof openaiChat.reply>) {
  const call = blocks.find((block) => block.type === 'tool-call')
  return toolResult(call?.id ?? '', `${randomUUID()} ${prose(RESULT_WORDS)}`)
}

async function step(session: Session): Promise<void> {
  await session.append(resultOf(await session.step(openaiChat, (body) => JSON.stringify(body) && reply())))
}

async function begin(stepsBefore: number): Promise<string> {
  const session = await ctx.sessions.open(randomUUID(), HEADER)
  const before = Array.from({ length: stepsBefore }, () => openaiChat.reply(reply()))
  await session.append([userMessage('Fix the build.'), ...before.flatMap((each) => [each, resultOf(each)])])
  await step(session)
  return session.id
}

function heapBytes(): number {
  globalThis.gc?.()
  return process.memoryUsage().heapUsed
}

// The tokenizer and the engine's code are loaded before memory is measured.
await begin(2 * MOST_STEPS_BEFORE)
const emptyHeap = heapBytes()
const waiting: string[] = []
while (waiting.length < sessions) waiting.push(await begin(waiting.length % MOST_STEPS_BEFORE))
const bytesPerSession = (heapBytes() - emptyHeap) / sessions

process.send?.('ready')
await once(process, 'message')
const [ms, cpu, end] = [[] as number[], process.cpuUsage(), performance.now() + seconds * 1000]
async function serve(): Promise<void> {
  while (performance.now() < end) {
    const [id, start] = [waiting.shift() as string, performance.now()]
    await step(await ctx.sessions.open(id, HEADER))
    if (performance.now() <= end) ms.push(performance.now() - start)
    waiting.push(id)
  }
}
await Promise.all(Array.from({ length: Math.min(AT_ONCE, sessions) }, serve))
const { user, system } = process.cpuUsage(cpu)
process.send?.({ ms, cpuMs: (user + system) / 1000, bytesPerSession } satisfies Outcome)
// Its connections stay until the server's share has been read.
await once(process, 'disconnect')
await ctx.dispose()
