import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import {
  assistantMessage,
  Context,
  hasCode,
  isEvent,
  MemoryLog,
  placeholderRef,
  refTo,
  textOf,
  toolCalls,
  toolResult,
  userMessage,
  verifyLog,
} from '#core'
import { createFoldback } from '#foldback'
import { codecs } from '#formats'
import { countTokens } from '#tokens'
import { prose } from '../packages/core/src/conformance/history.js'
import { textsIn } from './support/request-text.js'
import { violations } from './support/validate.js'
import { eventsOf } from './support/workers.js'

const RUNS = Number(process.env.FOLDBACK_PROPERTY_RUNS ?? 40)

const text = fc.oneof(
  { weight: 4, arbitrary: fc.integer({ min: 1, max: 400 }).map((words) => prose(words)) },
  { weight: 1, arbitrary: fc.integer({ min: 1500, max: 5000 }).map((words) => prose(words)) },
  {
    weight: 1,
    arbitrary: fc.constantFrom('', ' \n', '\0', 'a\ud800b', '<|endoftext|>', '🎉'.repeat(3000), '漢字'.repeat(900)),
  },
)
// Few ids and paths, so that they repeat.
const id = fc.constantFrom('a', 'b', 'c', 'call|with.odd:characters')
const call = fc
  .record({
    id,
    name: fc.constantFrom('read', 'edit', 'bash'),
    path: fc.constantFrom('x.ts', 'y.ts'),
    content: fc.option(text, { freq: 2 }),
  })
  .map(({ id, name, ...input }) => ({ type: 'tool-call', id, name, arguments: JSON.stringify(input) }))
const reply = fc
  .record({ said: text, calls: fc.array(call, { maxLength: 3 }), thinks: fc.boolean() })
  .map(({ said, calls, thinks }) =>
    assistantMessage([
      ...(thinks ? [{ type: 'reasoning', text: 'hm', signature: 'signed', native: { format: 'anthropic' } }] : []),
      { type: 'text', text: `>${said.slice(0, 600)}` },
      ...calls,
    ]),
  )
const move = fc.oneof(
  { weight: 10, arbitrary: fc.record({ step: reply, results: fc.array(text, { maxLength: 3 }) }) },
  { weight: 3, arbitrary: fc.record({ append: text.map((words) => userMessage(words)) }) },
  {
    weight: 1,
    arbitrary: fc.record({ append: fc.tuple(id, text).map(([callId, words]) => toolResult(callId, words)) }),
  },
  { weight: 1, arbitrary: fc.record({ append: reply }) },
  { weight: 1, arbitrary: fc.record({ pin: fc.nat() }) },
  { weight: 3, arbitrary: fc.record({ command: fc.constantFrom('compact', 'overflow', 'undo') }) },
)
const story = fc.record({
  window: fc.constantFrom(3000, 8000),
  model: fc.constantFrom('gpt-5', 'claude-opus-5-5'),
  moves: fc.array(move, { minLength: 10, maxLength: 50, size: 'max' }),
})

const bodiesOf = async (session) => Promise.all(Object.values(codecs).map((codec) => session.replay(codec)))

async function play({ window, model, moves }, check) {
  const ctx = await createFoldback({ db: 'memory' })
  const session = await ctx.sessions.open('story', { window, model, system: 'Be careful.' })
  const [given, requests] = [[], []]
  const append = async (...messages) => {
    await session.append(messages)
    given.push(...messages)
  }
  const commands = {
    compact: () => ctx.compaction.compactNow(session),
    overflow: () => ctx.compaction.compactIfNeeded(session, 'context-overflow'),
    undo: () => session.undo().catch((error) => expect(error.code).toBe('not-found')),
  }
  await append(userMessage('Begin.'))
  for (const { step, results, append: message, pin, command } of moves) {
    if (message) await append(message)
    if (command) await commands[command]()
    if (pin !== undefined) await session.pin(session.state.nodes[pin % session.state.nodes.length].origin)
    if (!step) continue
    if (session.state.nodes.at(-1).message.role === 'assistant' && session.state.open.length === 0)
      await append(userMessage('Go on.'))
    try {
      const { basis, endsWithReply } = await session.prepare(codecs.anthropic)
      if (endsWithReply) continue
      requests.push({ state: session.state, bodies: await bodiesOf(session) })
      given.push(await session.appendReply(step, basis))
      await append(
        ...toolCalls(step)
          .slice(0, results.length)
          .map((made, index) => toolResult(made.id, results[index])),
      )
    } catch (error) {
      // Only what the story pinned may keep a request from fitting.
      if (!hasCode(error, 'does-not-fit') || session.state.pins.length === 0) throw error
    }
  }
  await check({ session, given, requests, window, events: await eventsOf(session) })
  await ctx.dispose()
  return session
}

/** The origins that a reader of the surface can reach: as they stand, by a placeholder's ref, or behind a checkpoint's. */
function reachable(nodes, events) {
  const found = new Set()
  const visit = (origin) => {
    found.add(origin)
    const { data } = events[origin]
    if (data.source !== 'checkpoint') return
    const start = events.find(
      (event) => isEvent(event, 'compaction/start') && textOf(data).includes(refTo(event.seq, event.data)),
    )
    for (const behind of events.find((event) => isEvent(event, 'compaction/summary') && event.data.id === start.data.id)
      .data.shadows)
      visit(behind)
  }
  for (const { seq, origin, message } of nodes) {
    const ref = refTo(origin, events[origin].data)
    if (
      seq === origin ||
      (placeholderRef(message) === ref &&
        textsIn(message.blocks.map(({ metadata, ...block }) => block))
          .join()
          .includes(ref))
    )
      visit(origin)
  }
  return found
}

/** A body as a flat list, since a provider's cache does not see where one message of a role ends. */
function prefixOf({ messages, input, ...header }) {
  const parts = (messages ?? input).flatMap(({ content, ...rest }) =>
    [content ?? []]
      .flat()
      .map((part) => JSON.stringify([rest, typeof part === 'string' ? part : (part.text ?? part)]))
      .concat(content ? [] : JSON.stringify(rest)),
  )
  return [JSON.stringify(header), ...parts]
}

const PROMISES = {
  async lossless({ session, given, events }) {
    expect(await session.originals()).toEqual(given)
    const found = reachable(session.state.nodes, events)
    expect(events.filter(({ seq, surfaceOp }) => surfaceOp === 'append' && !found.has(seq))).toEqual([])
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
  },
  valid({ requests }) {
    const names = Object.keys(codecs)
    expect(requests.flatMap(({ bodies }) => bodies.flatMap((body, index) => violations(names[index], body)))).toEqual(
      [],
    )
  },
  fits({ requests, window }) {
    for (const { state, bodies } of requests) {
      const encoding = state.header.model === 'gpt-5' ? 'o200k_base' : 'claude'
      expect(textsIn(bodies[0]).reduce((sum, part) => sum + countTokens(part, encoding), 0)).toBeLessThanOrEqual(
        window * 0.875,
      )
    }
  },
  async deterministic({ events, requests }) {
    const bare = new Context()
    await bare.plugin(MemoryLog)
    const copy = await bare.sessions.open('copy')
    await copy.import({ events: JSON.parse(JSON.stringify(events)) })
    for (const { state, bodies } of requests) {
      const again = await Promise.all(Object.values(codecs).map((codec) => copy.replay(codec, { at: state.head })))
      expect(JSON.stringify(again)).toBe(JSON.stringify(bodies))
    }
  },
  cacheStable({ requests, events }) {
    for (const [index, { state, bodies }] of requests.entries()) {
      const before = requests[index - 1]
      const between = events.slice(before?.state.head + 1, state.head + 1)
      if (!before || between.some(({ type, data }) => type === 'surface/revert' || data.outcome === 'committed'))
        continue
      for (const [format, body] of bodies.entries()) {
        const prefix = prefixOf(before.bodies[format])
        expect(prefixOf(body).slice(0, prefix.length)).toEqual(prefix)
      }
    }
  },
}

describe('over random histories and chains of compactions', () => {
  it('requests are lossless, valid, fitting, deterministic and cache-stable', async () => {
    const seen = { checkpoints: 0, prunes: 0, reverts: 0, extensions: 0 }
    const holds = async (run) => {
      for (const promise of Object.values(PROMISES)) await promise(run)
      const count = (type) => run.events.filter((event) => event.type === type).length
      seen.checkpoints += count('compaction/summary')
      seen.prunes += count('compaction/prune')
      seen.reverts += count('surface/revert')
      seen.extensions += run.requests.filter(
        ({ state }, index) => state.rewrittenAt <= run.requests[index - 1]?.state.head,
      ).length
    }
    await fc.assert(
      fc.asyncProperty(story, async (each) => void (await play(each, holds))),
      { seed: 7, numRuns: RUNS, endOnFailure: true },
    )
    // The stories must reach what the promises are about.
    for (const total of Object.values(seen)) expect(total).toBeGreaterThan(RUNS / 4)
  })
})
