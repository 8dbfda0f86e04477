// The longest turn of the event loop while one session takes a very large input, against a JSON round trip of that input.
// Usage: npm run bench:stalls [-- PATTERN], where only the cases that match the pattern run.
import { setImmediate } from 'node:timers/promises'
import OpenAI from 'openai'
import { type Context, toolCalls } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { withFoldback } from '../packages/hosts/src/openai/public.js'
import { type ChatMessage, call, history, PLACES, prose, TEXTS } from './stalls-inputs.js'
import { median } from './storage-figures.js'

const TARGET = 5
const MB = 1e6
const { FOLDBACK_MODEL: model = 'gpt-5', FOLDBACK_DB: db = 'memory' } = process.env
const REPLY = { role: 'assistant', content: 'I see.' }
const COMPLETION = { choices: [{ index: 0, message: REPLY, finish_reason: 'stop' }] }
const GO_ON = { role: 'user', content: 'Go on.' }

/** Gives the milliseconds since its last call. The lesser of the two clocks leaves out what other processes took. */
function stopwatch(): () => number {
  let [wall, cpu] = [performance.now(), process.cpuUsage()]
  return () => {
    const { user, system } = process.cpuUsage(cpu)
    const ms = Math.min(performance.now() - wall, (user + system) / 1000)
    ;[wall, cpu] = [performance.now(), process.cpuUsage()]
    return ms
  }
}

async function longestTurn(work: () => Promise<unknown>): Promise<{ longest: number; all: number }> {
  await setImmediate()
  const [lap, whole] = [stopwatch(), stopwatch()]
  let longest = 0
  const tick = (): number => (longest = Math.max(longest, lap()))
  const timer = setInterval(tick, 1)
  await work().finally(() => clearInterval(timer))
  return { longest: tick(), all: whole() }
}

function roundTrip(input: unknown): number {
  return median(
    Array.from({ length: 5 }, () => {
      const lap = stopwatch()
      JSON.parse(JSON.stringify(input))
      return lap()
    }),
  )
}

/** Hands more messages to a session, and has the model answer. */
type Step = (messages: readonly ChatMessage[]) => Promise<unknown>

const DOORS: Readonly<Record<string, (ctx: Context, id: string) => Promise<Step>>> = {
  async 'append and step'(ctx, id) {
    const session = await ctx.sessions.open(id, { model })
    return async (messages) => {
      await session.append(openaiChat.read({ messages }).messages)
      await session.step(openaiChat, () => COMPLETION)
    }
  },
  async 'a wrapped client'(ctx, id) {
    // The client's `fetch` answers by itself, so nothing is sent to the address.
    const fetch = async (): Promise<Response> => Response.json(COMPLETION)
    const client = withFoldback(ctx, {
      session: id,
      client: new OpenAI({ apiKey: 'none', baseURL: 'http://127.0.0.1', fetch }),
    })
    let all: unknown[] = []
    return async (messages) => {
      all = [...all, ...messages]
      await client.chat.completions.create({ model, messages: all as OpenAI.ChatCompletionMessageParam[] })
      all.push(REPLY)
    }
  },
}

interface Case {
  readonly name: string
  /** Does what is not timed, and gives the input and the work that is. */
  ready(ctx: Context, id: string): Promise<readonly [input: unknown, work: () => Promise<unknown>]>
}

/** The input, one more step, and then enough that a pass summarizes it. */
function arriving(what: string, make: () => ChatMessage[], before = history(20)): Case[] {
  return Object.entries(DOORS).map(([door, open]) => ({
    name: `${what} | ${door}`,
    async ready(ctx, id) {
      const [step, input] = [await open(ctx, id), make()]
      if (before.length > 0) await step(before)
      async function work(): Promise<void> {
        await step(input)
        await setImmediate()
        await step([GO_ON])
        await setImmediate()
        await ctx.compaction.compactNow(await ctx.sessions.get(id))
      }
      return [input, work]
    },
  }))
}

function searching(pattern: string, what: string, make: () => string): Case {
  return {
    name: `the regex ${pattern.replaceAll('|', '\\|')} on 10 MB of ${what} | retrieve_context`,
    async ready(ctx, id) {
      const input = [...history(3), ...(PLACES['a tool result']?.(make()) ?? [])]
      await (await DOORS['append and step']?.(ctx, id))?.(input)
      const session = await ctx.sessions.get(id)
      const { messages } = openaiChat.read({ messages: [call('find', 'retrieve_context', { pattern })] })
      return [input, () => Promise.all(messages.flatMap(toolCalls).map((each) => ctx.tools.run(session, each)))]
    },
  }
}

const CASES: readonly Case[] = [
  ...Object.entries(PLACES).flatMap(([place, put]) =>
    Object.entries(TEXTS).flatMap(([kind, text]) => arriving(`20 MB of ${kind} in ${place}`, () => put(text(20 * MB)))),
  ),
  ...arriving('a first 50,000 messages', () => history(50_000), []),
  searching('(a|aa)+.{200}\\d', 'one letter', () => 'a'.repeat(10 * MB)),
  searching('[a-z ]*e.{150}\\bzz', 'prose', () => prose(10 * MB).replaceAll('\n', ' ')),
  searching(`${'\\w'.repeat(12)}${'.'.repeat(40)}\\d`, 'one letter', () => 'a'.repeat(10 * MB)),
]

const only = new RegExp(process.argv[2] ?? '')
let missed = 0
console.log(
  '| Input | Through | JSON round trip | Longest turn | Ratio | All of it |\n| --- | --- | --- | --- | --- | --- |',
)
for (const [index, { name, ready }] of CASES.entries()) {
  if (!only.test(name)) continue
  const ctx = await createFoldback({ db, retrieval: true })
  const [input, work] = await ready(ctx, `stalls-${process.pid}-${index}`)
  const base = roundTrip(input)
  const { longest, all } = await longestTurn(work)
  if (longest > TARGET * base) missed++
  const times = [base, longest].map((ms) => `${ms.toFixed(0)} ms`).join(' | ')
  console.log(`| ${name} | ${times} | ${(longest / base).toFixed(1)} | ${(all / 1000).toFixed(1)} s |`)
  await ctx.dispose()
}
console.log(`\n${missed === 0 ? 'Every ratio is at most' : `${missed} ratios are over`} ${TARGET}.`)
process.exitCode = missed === 0 ? 0 : 1
