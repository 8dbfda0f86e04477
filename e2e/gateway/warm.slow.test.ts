// A worker that remembers the last call must send what a fresh one would.
import fc from 'fast-check'
import { definePlugin } from 'foldback'
import { gateway } from 'foldback/gateway'
import { expect, it } from 'vitest'
import { z } from 'zod'
import { Context, MemoryEventLog } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { prose } from '../../packages/core/src/conformance/history.js'
import { Agent, FORMATS, historyOf, READ } from '../support/gateway-rig.js'
import { LOOK_UP } from '../support/host-rig.js'
import { ModelServer } from '../support/model-server.js'

const ENDS = [
  { text: 'Done.' },
  { calls: [READ] },
  { text: 'Both.', calls: [LOOK_UP, READ] },
  { text: 'Read.', calls: [READ, READ] },
]
const ROUNDS = [{ calls: [LOOK_UP] }, { text: 'Looking.', calls: [LOOK_UP] }]
const MOVES = [
  'goes on',
  'goes on',
  'goes on',
  'says more',
  'undoes',
  'asks aside',
  'rewrites arguments',
  'drops thinking',
]

const turn = fc.record({
  move: fc.constantFrom(...MOVES),
  rounds: fc.array(fc.constantFrom(...ROUNDS), { maxLength: 2 }),
  end: fc.constantFrom(...ENDS),
  words: fc.constantFrom(5, 900),
})

async function worker(log) {
  const ctx = new Context()
  await ctx.plugin(TiktokenMeter)
  await ctx.plugin(ToolResultPruner)
  await ctx.plugin(BasicCompactionEngine, { draftAhead: false })
  await ctx.plugin(
    definePlugin({
      name: 'Log',
      provides: ['log'],
      options: z.object({}),
      start: (scope) => scope.provide('log', log),
    }),
  )
  return { ctx, fetch: gateway(ctx, { tenant: 't', window: 6000, summarizer: 'installed' }) }
}

function edited(history, edit) {
  return JSON.parse(JSON.stringify(history), edit)
}

/** All that the provider is sent. `workerOf` names the worker of each turn. */
async function sent(format, turns, workerOf) {
  const [log, workers, script, asked] = [new MemoryEventLog(), new Map(), [], []]
  await using server = await ModelServer.start({ reply: (_, at) => ({ thinking: `Step ${at}.`, ...script.shift() }) })
  const connection = { baseURL: server.url, apiKey: 'dummy', maxRetries: 0, defaultHeaders: { 'session-id': 'a' } }
  const client = new Agent(connection, format).say('Go.')
  let waits = false
  for (const [at, { move, rounds, end, words }] of turns.entries()) {
    if (!workers.has(workerOf(at))) workers.set(workerOf(at), await worker(log))
    connection.fetch = workers.get(workerOf(at)).fetch
    if (waits || move === 'says more') client.say(`Turn ${at}.`)
    if (move === 'undoes' && asked.length > 0) client.history = asked.splice(-2)[0]
    // Claude refuses thinking that follows rewritten arguments, with or without us.
    if (move === 'rewrites arguments' && format !== 'anthropic')
      client.history = JSON.parse(JSON.stringify(client.history).replaceAll('a.txt', 'b.txt'))
    if (move === 'drops thinking')
      client.history = edited(client.history, (key, value) =>
        Array.isArray(value)
          ? value.filter(({ type }) => type !== 'reasoning')
          : key === 'id' && /^(fc|msg)_/.test(value)
            ? undefined
            : value,
      )
    const before = [...client.history]
    asked.push(before)
    script.push(...rounds, end)
    if (move === 'asks aside') client.say('By the way?')
    const { calls } = await client.step(`Result ${at}. ${prose(words)}`)
    waits = calls.length === 0 && move !== 'asks aside'
    if (move === 'asks aside') client.history = [...before]
  }
  for (const { ctx } of workers.values()) await ctx.dispose()
  expect(server.refusals).toEqual([])
  return server.requests.map(historyOf)
}

it.each(FORMATS)(
  'one worker, two by turns, and a fresh one for each call send the same in %s',
  async (format) => {
    const property = fc.asyncProperty(fc.array(turn, { minLength: 10, maxLength: 12 }), async (turns) => {
      const cold = await sent(format, turns, (at) => at)
      expect(await sent(format, turns, () => 0)).toEqual(cold)
      expect(await sent(format, turns, (at) => (at >> 1) % 2)).toEqual(cold)
    })
    await fc.assert(property, { seed: 14, numRuns: 2, endOnFailure: true })
  },
  240_000,
)
