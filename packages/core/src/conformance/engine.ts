import assert from 'node:assert/strict'
import { verifyLog } from '../log/verify.js'
import { type Event, isEvent } from '../model/events.js'
import { type Message, textOf, toolResult, userMessage } from '../model/message.js'
import { openCalls, stepsOf } from '../model/pairing.js'
import { Context } from '../plugins/context.js'
import { MemoryLog } from '../plugins/memory-log.js'
import type { Session } from '../session/session.js'
import { history, prose } from './history.js'
import type { LogSuite } from './log.js'
import { plainCodec } from './plain-codec.js'
import { WordMeter } from './word-meter.js'

export interface EngineSuite extends Pick<LogSuite, 'describe' | 'it'> {
  /** Installs the engine under test, with its automatic hooks, in a context that has a log and a token meter. */
  install(ctx: Context): unknown
}

const WINDOW = 20_000
/** About 0.4 of the window. */
const halfFull = (): Message[] => history().user('Fix the build.').reads(20, 300).messages
const overfull = (): Message[] => history().user('Fix the build.').reads(80, 300).messages

interface Subject {
  readonly ctx: Context
  readonly session: Session
  size(): number
  events(): Promise<Event[]>
}

type Case = readonly [name: string, messages: () => Message[], check: (subject: Subject) => Promise<void>]

const CASES: readonly Case[] = [
  [
    'does nothing, and says so, while there is no pressure',
    halfFull,
    async ({ ctx, session }) => {
      const { head } = session.state
      const result = await ctx.compaction.compactIfNeeded(session, 'pressure')
      assert.equal(result.outcome, 'skipped')
      assert.ok(result.reason)
      assert.equal(session.state.head, head)
    },
  ],
  [
    'makes a request fit under pressure, in one explained bracket, and loses nothing',
    overfull,
    async ({ ctx, session, size, events }) => {
      assert.equal((await ctx.compaction.compactIfNeeded(session, 'pressure')).outcome, 'committed')
      assert.ok(size() <= WINDOW)
      const ends = (await events()).filter((event) => isEvent(event, 'compaction/end'))
      assert.deepEqual(
        ends.map(({ data }) => data.reason !== ''),
        [true],
      )
      assert.deepEqual(await session.originals(), overfull())
      assert.deepEqual(session.state.nodes.at(-1)?.message, overfull().at(-1))
    },
  ],
  [
    'does nothing the second time if nothing came between',
    overfull,
    async ({ ctx, session }) => {
      assert.equal((await ctx.compaction.compactNow(session)).outcome, 'committed')
      const { nodes } = session.state
      assert.equal((await ctx.compaction.compactNow(session)).outcome, 'skipped')
      assert.deepEqual(session.state.nodes, nodes)
    },
  ],
  [
    'keeps every request of a long run inside the window, with every call answered',
    halfFull,
    async ({ session, size }) => {
      const run = history().reads(150, 300).messages
      for (const message of run) {
        if (message.role !== 'assistant') await session.append(message)
        else {
          await session.step(plainCodec, () => {
            assert.ok(size() <= WINDOW)
            assert.deepEqual(stepsOf(session.state.nodes).flatMap(openCalls), [])
            return message
          })
        }
      }
    },
  ],
  [
    'shrinks after an overflow that its own count did not foresee, so that the step goes through',
    halfFull,
    async ({ session, size }) => {
      const limit = size() * 0.8
      const reply = await session.step(plainCodec, () => {
        if (size() > limit) throw new Error('prompt is too long')
        return 'through'
      })
      assert.equal(textOf(reply), 'through')
    },
  ],
  [
    'leaves alone an error that is no overflow',
    halfFull,
    async ({ session }) => {
      const error = new Error('ThrottlingException: Too many tokens, please wait')
      await assert.rejects(
        session.step(plainCodec, () => Promise.reject(error)),
        error,
      )
      assert.equal(session.state.editedAt, -1)
    },
  ],
  [
    'compacts the region that it is given, and nothing else',
    halfFull,
    async ({ ctx, session }) => {
      const before = session.state.nodes
      const [start, end] = [before[5]?.seq ?? -1, before[24]?.seq ?? -1]
      assert.equal((await ctx.compaction.compactRegion(session, start, end)).outcome, 'committed')
      assert.deepEqual(session.state.nodes.slice(0, 5), before.slice(0, 5))
      assert.deepEqual(session.state.nodes.slice(6), before.slice(25))
    },
  ],
  [
    'refuses a region that would part a call from its result',
    halfFull,
    async ({ ctx, session }) => {
      const { nodes } = session.state
      await assert.rejects(
        ctx.compaction.compactRegion(session, nodes[2]?.seq ?? -1, nodes[9]?.seq ?? -1),
        /part a call/,
      )
      assert.deepEqual(session.state.nodes, nodes)
    },
  ],
  [
    'keeps a pinned step',
    overfull,
    async ({ ctx, session }) => {
      const pinned = session.state.nodes.slice(3, 5)
      await session.pin(pinned[1]?.origin ?? -1)
      assert.equal((await ctx.compaction.compactNow(session)).outcome, 'committed')
      assert.ok(pinned.every((node) => session.state.nodes.includes(node)))
    },
  ],
  [
    'keeps a call beside a result that arrives between two compactions',
    () =>
      history()
        .add(...overfull())
        .calls('slow').messages,
    async ({ ctx, session }) => {
      await ctx.compaction.compactNow(session)
      await session.append([userMessage(prose(50)), toolResult('call_1', 'finished')])
      await ctx.compaction.compactNow(session)
      const late = stepsOf(session.state.nodes).filter(({ first }) => first.message.role === 'tool')
      assert.deepEqual(late, [])
    },
  ],
  [
    'leaves ignored steps as they are, and passes on what caused the compaction',
    overfull,
    async ({ ctx, session }) => {
      const ignored = session.state.nodes.slice(-2)
      const ignore = ignored.map(({ origin }) => origin)
      assert.equal((await ctx.compaction.compactNow(session, { ignore, cause: ignore[0] })).outcome, 'committed')
      assert.deepEqual(session.state.nodes.slice(-2), ignored)
      assert.equal(session.state.lastBracket?.cause, ignore[0])
    },
  ],
  [
    'changes nothing once it has been cancelled',
    overfull,
    async ({ ctx, session }) => {
      await assert.rejects(ctx.compaction.compactNow(session, { signal: AbortSignal.abort() }))
      assert.equal(session.state.editedAt, -1)
    },
  ],
  [
    'can be undone',
    overfull,
    async ({ ctx, session }) => {
      const { nodes } = session.state
      await ctx.compaction.compactNow(session)
      await session.undo()
      assert.deepEqual(session.state.nodes, nodes)
    },
  ],
]

/** Declares the tests that every `CompactionEngine` must pass. After each, the log must verify and hold no lock. */
export function describeEngine(name: string, { describe, it, install }: EngineSuite): void {
  describe(name, () => {
    for (const [title, messages, check] of CASES) {
      it(title, async () => {
        const ctx = new Context()
        try {
          await ctx.plugin(MemoryLog)
          await ctx.plugin(WordMeter)
          await install(ctx)
          const session = await ctx.sessions.open('conformance', { window: WINDOW })
          await session.append(messages())
          const events = async (): Promise<Event[]> => {
            const all: Event[] = []
            for await (const page of session.log.read()) all.push(...page)
            return all
          }
          await check({ ctx, session, events, size: () => ctx.tokenMeter.measure(session.state) })
          assert.deepEqual(await verifyLog(session.log), {
            ok: true,
            events: session.state.head + 1,
            openCompaction: undefined,
          })
        } finally {
          await ctx.dispose()
        }
      })
    }
  })
}
