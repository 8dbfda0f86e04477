import { spawnSync } from 'node:child_process'
import { hostname } from 'node:os'
import { Offload } from 'foldback/pruner'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { MemoryEventLog, sleep } from '#core'
import { history } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { rig } from './support/engine-rig.js'
import { gate, worker } from './support/workers.js'

const reading = (steps) => history().user('Fix the build.').reads(steps, 280)
const hangs = () => gate().opened
const context = { maxWaitMs: 150 }

/** The clock stands still but for this summarizer's calls, so that a slow machine does not use up the wait by planning. */
function hangsOnly() {
  vi.useFakeTimers({ toFake: ['Date'] })
  onTestFinished(() => void vi.useRealTimers())
  return () => {
    vi.setSystemTime(Date.now() + context.maxWaitMs)
    return hangs()
  }
}

describe('with a summarizer that never answers, and ignores its signal', () => {
  it.each([
    ['a request that fits', 24],
    ['one that does not', 34],
  ])('%s gets the extractive summary', async (_, steps) => {
    const { session, checkpoint, llm, dataOf } = await rig({
      messages: reading(steps).messages,
      complete: hangsOnly(),
      context,
    })
    await session.prepare(plainCodec)
    expect(checkpoint()).toContain('Extractive summary')
    expect(llm.mock.calls[0][1].signal.aborted).toBe(true)
    expect(await dataOf('summary/result')).toMatchObject([{ outcome: 'failed', error: 'model-timeout' }])
  })

  it('so does one that says it is free', async () => {
    const options = { summarizer: { name: 'mine', free: true, summarize: hangsOnly() } }
    const { session, checkpoint } = await rig({ messages: reading(34).messages, options, context })
    await session.prepare(plainCodec)
    expect(checkpoint()).toContain('Extractive summary')
  })

  it('a step that has waited for the draft does not wait for a pass too', async () => {
    const { play, llm, checkpoint } = await rig({
      messages: reading(19).messages,
      options: { draftAhead: true },
      complete: hangsOnly(),
      context,
    })
    await play(history().reads(13, 280))
    expect(checkpoint()).toContain('Extractive summary')
    expect(llm.mock.calls.map(([, { signal }]) => signal.aborted)).toEqual([true])
  })

  it("a pruner's summaries give way to its truncations, and the next step does not wait again", async () => {
    const { messages } = history().user('go').reads(5, 2000).says('ok')
    const { ctx, session, play, llm, ends } = await rig({ messages, complete: hangsOnly(), context })
    await ctx.plugin(Offload, { strategies: [{ method: 'summarize', target: 'tool-results' }] })
    await session.prepare(plainCodec)
    await play(history().user('more').reads(3, 2200).says('ok'))
    expect(await ends()).toMatchObject([{ code: 'pruned' }, { code: 'pruned' }])
    expect(llm).toHaveBeenCalledTimes(1)
  })

  it.each(['before it is sent', 'after an overflow'])(
    'a step takes the lock from the worker that waits for it, %s',
    async (when) => {
      const [log, overflows] = [new MemoryEventLog(), when === 'after an overflow']
      const stuck = await rig({
        log,
        messages: reading(overflows ? 20 : 34).messages,
        complete: hangs,
        context: { leaseMs: 600 },
      })
      const compacting = stuck.ctx.compaction.compactNow(stuck.session)
      await vi.waitFor(() => expect(stuck.llm).toHaveBeenCalled())
      const { session, checkpoint, llm } = await rig({ log, complete: hangs, context })
      if (overflows) expect(await session.requestFailed(new Error('prompt is too long'))).toBe(true)
      else await session.prepare(plainCodec)
      expect(checkpoint()).toContain('Extractive summary')
      expect(llm).not.toHaveBeenCalled()
      expect((await compacting).outcome).toBe('interrupted')
    },
  )
})

it('workers that are all overdue, on a slow log, let one of them finish', async () => {
  const log = new MemoryEventLog()
  const workers = [await rig({ log, messages: reading(44).messages, context })]
  for (const _ of [1, 2]) workers.push(await rig({ log, context }))
  const { log: shared } = workers[0].session
  const append = shared.append.bind(shared)
  // Only the write that a lock's holder makes is slow, so whoever waits can always come between.
  vi.spyOn(shared, 'append').mockImplementation(async (batch, options) => {
    if (batch.events.some(({ type }) => type === 'compaction/summary')) await sleep(300)
    return append(batch, options)
  })
  await Promise.all(workers.map(({ session }) => session.prepare(plainCodec, { deadline: 0 })))
  expect((await workers[0].ends()).filter(({ outcome }) => outcome === 'committed')).toHaveLength(1)
})

it("a step does not take another worker's failed pass for its own", async () => {
  const { ctx, log, session, checkpoint } = await rig({ messages: reading(44).messages, options: { auto: false } })
  const other = await rig({ log })
  const failing = (planned) =>
    other.session.compact({ trigger: 'manual', planned }, () => Promise.reject(new Error('disk full')))
  const hook = vi.fn(() => ctx.compaction.compactIfNeeded(session, 'pressure'))
  hook.mockImplementationOnce(() => failing(other.session.state).catch(() => session.refresh()))
  await ctx.plugin({ name: 'Hook', options: z.object({}), start: (scope) => scope.on('agent/pre-step', hook) })
  await session.prepare(plainCodec)
  expect(checkpoint()).toContain('Extractive summary')
})

it('a step whose draft fails while it waits does not call the model again', async () => {
  const failure = gate()
  const complete = () => failure.opened.then(() => Promise.reject(new Error('timed out')))
  const { ctx, play, llm, checkpoint } = await rig({
    messages: reading(19).messages,
    options: { draftAhead: true },
    complete,
  })
  ctx.waiting$.subscribe(() => failure.open())
  await play(history().reads(13, 280))
  expect([llm.mock.calls.length, checkpoint().includes('Extractive summary')]).toEqual([1, true])
})

describe('an abort', () => {
  const points = [0, 1, 2, 3, 4].flatMap((write) => ['before', 'during', 'after'].map((when) => [when, write]))

  it.each(points)('%s write %i of a pass leaves no lock', async (when, write) => {
    const { ctx, session } = await rig({ messages: reading(24).messages, complete: () => 'gist' })
    const stop = new AbortController()
    const append = session.log.append
    let writes = 0
    vi.spyOn(session.log, 'append').mockImplementation(async (batch, options) => {
      const isHit = writes++ === write
      if (isHit && when === 'before') stop.abort()
      const outcome = await append(batch, options)
      if (isHit) stop.abort()
      // A log over a network gives up on an abort, though the write has landed.
      if (when === 'during') options.signal?.throwIfAborted()
      return outcome
    })
    await ctx.compaction.compactNow(session, { signal: stop.signal }).catch(() => undefined)
    expect([stop.signal.aborted, await session.log.lease()]).toEqual([true, undefined])
  })

  it('by disposal has released the lock when that returns', async () => {
    const { ctx, session, llm } = await rig({ messages: reading(24).messages, complete: hangs })
    const failure = ctx.compaction.compactNow(session).catch((error) => error)
    await vi.waitFor(() => expect(llm).toHaveBeenCalled())
    const append = session.log.append
    vi.spyOn(session.log, 'append').mockImplementation((batch) => sleep(20).then(() => append(batch)))
    await ctx.dispose()
    expect(await session.log.lease()).toBeUndefined()
    await failure
  })
})

describe('recovering all sessions', () => {
  async function left(owner, leaseMs) {
    const ctx = await worker()
    const { log } = await ctx.sessions.open('a')
    const start = { seq: 0, time: 0, type: 'compaction/start', data: { id: 'c', trigger: 'manual', owner } }
    await log.append({ id: 'b', events: [start], leaseMs })
    return { log, outcomes: async (options) => (await ctx.sessions.recover(options)).map(({ outcome }) => outcome) }
  }

  it('takes at once the bracket of a process on this machine that has ended', async () => {
    const { pid } = spawnSync('true')
    expect(await (await left(`${hostname()}:${pid}`, 3_600_000)).outcomes()).toEqual(['interrupted'])
  })

  it("watches another machine's lease until it runs out, unless told not to wait", async () => {
    const { outcomes } = await left('elsewhere:1', 500)
    expect([await outcomes({ wait: false }), await outcomes()]).toEqual([['live'], ['interrupted']])
  })

  it('stops watching a lease that is renewed', async () => {
    const { log, outcomes } = await left(`${hostname()}:${process.pid}`, 3_600_000)
    const renewing = setInterval(() => log.renew('c', 3_600_000), 20)
    expect(await outcomes().finally(() => clearInterval(renewing))).toEqual(['live'])
  })
})
