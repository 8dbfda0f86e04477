import { vi } from 'vitest'
import { z } from 'zod'
import { assistantMessage, definePlugin, MemoryEventLog, type Message, textOf } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { ToolResultPruner } from '#pruner'
import { plainCodec } from '../../packages/core/src/conformance/plain-codec.js'
import { WordMeter } from '../../packages/core/src/conformance/word-meter.js'
import { eventsOf, worker } from './workers.js'

/** A session under the basic engine, counted in words. `complete` stands for a model behind `ctx.llm`. */
export async function rig({
  messages = [],
  header = {},
  options = {},
  complete = undefined,
  llmHeader = undefined,
  pruner = false,
  log = new MemoryEventLog(),
  context = {},
}) {
  const ctx = await worker(log, context)
  const llm = vi.fn(async (request, signal) => {
    const reply = await complete(request, signal)
    return typeof reply === 'string' ? assistantMessage(reply) : reply
  })
  const Llm = definePlugin({
    name: 'Llm',
    provides: ['llm'],
    options: z.object({}),
    start: (scope) => scope.provide('llm', { header: llmHeader, complete: llm }),
  })
  await ctx.plugin(BasicCompactionEngine, { draftAhead: false, ...options })
  await ctx.plugin(WordMeter)
  if (complete) await ctx.plugin(Llm)
  if (pruner) await ctx.plugin(ToolResultPruner)
  const session = await ctx.sessions.open('a', { window: 10_000, ...header })
  await session.append(messages)
  const dataOf = async (type: string) =>
    (await eventsOf(session)).filter((event) => event.type === type).map(({ data }) => data)
  return {
    ctx,
    log,
    llm,
    session,
    dataOf,
    ends: () => dataOf('compaction/end'),
    size: () => ctx.tokenMeter.measure(session.state),
    pressure: () => ctx.compaction.compactIfNeeded(session, 'pressure'),
    shown: () => session.state.nodes.map(({ message }) => textOf(message)).join('\n'),
    checkpoint: () => textOf(session.state.nodes.find(({ message }) => message.source === 'checkpoint').message),
    /** Plays a history as an agent would: each reply is a step. */
    async play({ messages: run }: { messages: Message[] }) {
      for (const message of run)
        await (message.role === 'assistant' ? session.step(plainCodec, () => message) : session.append(message))
    },
  }
}
