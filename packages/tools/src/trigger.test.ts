import { describe, expect, it } from 'vitest'
import { Context, definePlugin, MemoryEventLog, MemoryLog, offload, textOf, toolCalls, toolResult } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { openaiChat } from '#formats'
import { TiktokenMeter } from '#tokens'
import { readThroughTool } from '../../../e2e/support/retrieval.js'
import { history, prose } from '../../core/src/conformance/history.js'
import { CompactContext, keepLastToolSteps, RetrieveContext, UnloadSkill } from './public.js'

/** A process of its own on `log`. */
async function worker(log, ...plugins) {
  const ctx = new Context()
  await ctx.plugin(definePlugin({ ...MemoryLog, start: (scope) => scope.provide('log', log) }))
  for (const plugin of [TiktokenMeter, BasicCompactionEngine, RetrieveContext]) await ctx.plugin(plugin)
  for (const [plugin, options] of plugins) await ctx.plugin(plugin, options)
  const session = await ctx.sessions.open('s', { model: 'gpt-4o', window: 16_000 })
  return {
    ctx,
    session,
    /** Appends a history, and answers its last calls as a host would. */
    async play({ messages }) {
      await session.append(messages)
      for (const call of toolCalls(messages.at(-1))) {
        await session.append(ctx.tools.has(call.name) ? await ctx.tools.run(session, call) : toolResult(call.id, 'ok'))
      }
    },
    next: async () => JSON.stringify((await session.prepare(openaiChat)).body.messages),
    calls: () => session.state.nodes.flatMap(({ message }) => toolCalls(message).map(({ id }) => id)),
    endings: async () =>
      (await log.find('s').then((own) => own.get([...Array(200).keys()]))).flatMap(({ type, data }) =>
        type === 'compaction/end' ? [data.outcome] : [],
      ),
  }
}

const given = (...plugins) => worker(new MemoryEventLog(), ...plugins)
const work = (steps = 3, words = 50) => history().user('go').reads(steps, words)
const keepOne = (options = {}) => [CompactContext, { strategy: keepLastToolSteps(1), ...options }]

describe('compact_context', () => {
  it('is declared from the start, and runs the engine once, before the next request', async () => {
    const { session, play, next, endings } = await given([CompactContext])
    expect(session.state.header.tools.map(({ name }) => name)).toContain('compact_context')
    await play(work(12, 400).calls('compact_context'))
    expect(await endings()).toEqual([])
    expect(await next()).toContain('Checkpoint')
    await next()
    expect(await endings()).toEqual(['committed'])
    expect(session.state.lastBracket.trigger).toBe('agent')
  })

  it('hides its own step from the strategy, puts it back, and can be read back and undone', async () => {
    const { ctx, session, play, next, calls } = await given(keepOne())
    await play(work().calls('compact_context'))
    const originals = await session.originals()
    const [, ref] = /2 earlier tool steps offloaded; ref ([\w-]+)/.exec(await next())
    expect(calls()).toEqual(['call_3', 'call_4'])
    expect((await readThroughTool(ctx, session, ref)).originals.size).toBe(4)
    await session.undo()
    await next()
    expect(session.state.nodes.map(({ message }) => message)).toEqual(originals)
  })

  it.each([
    ['leaves its step out by option', ['compact_context'], ['call_3']],
    ['keeps a mixed step whole all the same', ['compact_context', 'read'], ['call_3', 'call_4', 'call_5']],
  ])('%s', async (_, last, kept) => {
    const { play, next, calls } = await given(keepOne({ dropStep: true }))
    await play(work().calls(...last))
    await next()
    expect(calls()).toEqual(kept)
  })

  it('wraps a pruner, and keeps its step when no checkpoint remains', async () => {
    const prune = ({ candidates }) =>
      candidates.flatMap((node) => {
        const message = offload(node, { text: { head: 0, tail: 0 } })
        return message ? [{ origin: node.origin, strategy: 'all', message }] : []
      })
    const { play, next, calls } = await given([CompactContext, { strategy: { name: 'all', prune }, dropStep: true }])
    await play(work().calls('compact_context'))
    expect((await next()).match(/characters offloaded/g)).toHaveLength(3)
    expect(calls()).toHaveLength(4)
  })

  it.each([
    ['before its answer', (session) => session.append(history().calls('compact_context').messages), ['committed']],
    [
      'inside its bracket',
      async (session, play) => {
        await play(history().calls('compact_context'))
        const data = { id: 'x', trigger: 'agent', owner: 'dead', cause: session.state.head }
        await session.append({ type: 'compaction/start', data })
      },
      ['interrupted', 'committed'],
    ],
  ])('runs once after a crash %s', async (_, crash, outcomes) => {
    const log = new MemoryEventLog()
    const first = await worker(log, keepOne())
    await first.session.append(work().messages)
    await crash(first.session, first.play)
    await (await worker(log, keepOne())).next()
    await (await worker(log, keepOne())).next()
    expect(await first.endings()).toEqual(outcomes)
  })

  it('runs once when a second worker arrives just after the first is done', async () => {
    const log = new MemoryEventLog()
    const first = await worker(log, keepOne())
    const compactNow = async (session, options) => {
      await first.next()
      await session.refresh()
      return keepLastToolSteps(0).compactNow(session, options)
    }
    const second = await worker(log, [CompactContext, { strategy: { compactNow } }])
    await first.play(work().calls('compact_context'))
    await second.next()
    expect(await first.endings()).toEqual(['committed'])
  })

  it.each([
    ['skipped', async () => ({ trigger: 'agent', outcome: 'skipped', code: 'no', reason: 'no' })],
    ['failed', () => Promise.reject(new Error('broken'))],
  ])('logs a strategy that %s without a trace, once, and goes on', async (outcome, compactNow) => {
    const { play, next, endings } = await given([CompactContext, { strategy: { compactNow } }])
    await play(work().calls('compact_context'))
    await next()
    await next()
    expect(await endings()).toEqual([outcome])
  })

  it('does nothing for bad arguments, or for a call in imported history', async () => {
    const { play, next, endings } = await given(keepOne())
    await play(
      work()
        .calls('compact_context')
        .results()
        .calls(['compact_context', { ids: [1] }]),
    )
    expect(await next()).toContain('Bad arguments')
    expect(await endings()).toEqual([])
  })
})

describe('unload_skill', () => {
  const skills = () =>
    history()
      .user('go')
      .calls(['Skill', { skill: 'a' }], ['Skill', { skill: 'b' }], 'read')
      .results(prose(30, 'a'), prose(30, 'b'), prose(30, 'file'))
      .calls(['Skill', { skill: 'c' }])
      .results(prose(30, 'c'))
  const unload = [UnloadSkill, { loader: 'Skill', nameArgument: 'skill' }]

  it.each([
    [{ names: 'a' }, 'b file c'],
    [{ names: ['a', 'c'] }, 'b file'],
    [{}, 'file'],
  ])('with %j leaves %s', async (input, left) => {
    const { play, next } = await given(unload)
    await play(skills().calls(['unload_skill', input]))
    expect((await next()).match(/\w+(?=:1 )/g).join(' ')).toBe(left)
  })

  it('names the loaded skills when asked for another', async () => {
    const { session, play, next, endings } = await given(unload)
    await play(skills().calls(['unload_skill', { names: ['a', 'x'] }]))
    await next()
    expect(textOf(session.state.nodes.at(-1).message)).toContain('not loaded: x. Loaded: a, b, c.')
    expect(await endings()).toEqual([])
  })

  it('runs beside compact_context in one step, each once', async () => {
    const { play, next, endings } = await given(unload, keepOne())
    await play(skills().calls('unload_skill', 'compact_context'))
    await next()
    await next()
    expect(await endings()).toEqual(['committed', 'committed'])
  })
})
