import { describe, expect, it } from 'vitest'
import { isOffloaded, refOf, textOf, toolCalls, toolResult, userMessage } from '#core'
import { rig } from '../../../e2e/support/engine-rig.js'
import { history, prose } from '../../core/src/conformance/history.js'
import { Offload } from './offload-plugin.js'
import { PRESETS } from './presets.js'
import { ToolResultPruner } from './tool-result-pruner.js'

const LONG = prose(400)
const picture = { type: 'media', mediaType: 'image/png', data: 'AAAA' } as const

async function offloading({ messages }, strategies, setting = {}) {
  const made = await rig({ messages, ...setting })
  const { ctx, session } = made
  await ctx.plugin(Offload, { strategies })
  const positions = () => session.state.nodes.flatMap(({ message }, at) => (message.blocks.some(isOffloaded) ? at : []))
  /** Commits each strategy in turn, with every node a candidate, and gives the positions of the placeholders. */
  async function run(utilization = 0.9) {
    for (const pruner of ctx.all('pruner')) {
      const state = await session.refresh()
      const prunes = pruner.prune({
        state,
        candidates: state.nodes,
        counter: ctx.tokenMeter.counter(state),
        utilization,
      })
      const decision = { code: 'pruned', reason: 'a test', change: { prunes } }
      if (prunes.length > 0) await session.compact({ trigger: 'manual', planned: state }, () => decision)
    }
    return positions()
  }
  return { ...made, run, positions, at: (position: number) => session.state.nodes[position].message }
}

/** 0 user, 1 reply, 2 calls, 3 and 4 their results, 5 a user's picture, 6 a call, 7 its result with a picture. */
const mixed = () =>
  history()
    .user(LONG)
    .says([
      { type: 'reasoning', text: LONG, signature: 's' },
      { type: 'text', text: LONG },
    ])
    .calls(['mcp__fs__save', { path: 'a', content: LONG }], ['grep', { pattern: LONG }])
    .results(LONG, LONG + LONG)
    .add(userMessage([picture]))
    .calls('shot')
    .add(toolResult('call_3', [picture]))

describe('a strategy', () => {
  it.each([
    [{ method: 'truncate', target: 'tool-results' }, [3, 4]],
    [{ method: 'drop', target: 'tool-results' }, [3, 4, 7]],
    [{ method: 'truncate', target: 'tool-arguments' }, [2]],
    [{ method: 'truncate', target: 'user-text' }, [0]],
    [{ method: 'drop', target: 'assistant-text' }, [1]],
    [{ method: 'drop', target: 'media' }, [5, 7]],
    [{ method: 'drop', target: 'messages' }, [0, 1, 2, 3, 4, 5, 7]],
    [{ method: 'drop', target: 'tool-results', includeTools: ['save'] }, [3]],
    [{ method: 'drop', target: 'tool-results', excludeTools: ['mcp__fs__save'] }, [4, 7]],
    [{ method: 'drop', target: 'media', includeTools: ['shot'] }, [7]],
    [{ method: 'drop', target: 'tool-results', overChars: LONG.length }, [4]],
    [{ method: 'drop', target: 'tool-results', overTokens: 600 }, [4]],
    [{ method: 'drop', target: 'tool-results', keepNewest: 2 }, [3]],
    [{ method: 'drop', target: 'tool-results', keepNewest: 4 }, []],
    [{ method: 'drop', target: 'tool-results', minUtilization: 0.95 }, []],
  ])('%j shortens the nodes %j, once', async (strategy, expected) => {
    const { run, session, at } = await offloading(mixed(), [strategy])
    expect(await run()).toEqual(expected)
    const { head } = session.state
    await run()
    expect(session.state.head).toBe(head)
    expect(at(1).blocks[0]).toEqual(mixed().messages[1].blocks[0])
    expect(await session.originals()).toEqual(mixed().messages)
  })

  it('shortens the arguments of the named calls only, and leaves JSON', async () => {
    const { run, at } = await offloading(mixed(), [
      { method: 'drop', target: 'tool-arguments', includeTools: ['save'] },
    ])
    await run()
    expect(toolCalls(at(2)).map((call) => JSON.parse(call.arguments))).toEqual([
      { path: 'a', content: expect.stringMatching(/^\[text offloaded; ref .*\]$/) },
      { pattern: LONG },
    ])
  })

  it('shrinks what an earlier one left, under the same ref', async () => {
    const strategies = ['truncate', 'drop'].map((method) => ({ method, target: 'user-text' }))
    const { run, at, session, dataOf } = await offloading(mixed(), strategies)
    const ref = refOf(session.state.nodes[0])
    await run()
    expect(at(0)).toMatchObject({ source: 'human', blocks: [{ text: `[text offloaded; ref ${ref}]` }] })
    expect(await dataOf('compaction/prune')).toMatchObject([
      { strategy: 'truncate-user-text' },
      { strategy: 'drop-user-text' },
    ])
  })

  it('leaves a checkpoint alone', async () => {
    const built = history().add(userMessage(LONG, 'checkpoint'))
    expect(await (await offloading(built, [{ method: 'drop', target: 'messages' }])).run()).toEqual([])
  })

  it('waits for a pass, and spares a pinned message', async () => {
    const { play, positions, ends, session } = await offloading(history().user('Go.').reads(1, 280), ['old-results'])
    await session.pin(session.state.nodes[2].origin)
    await play(history().reads(18, 280))
    expect(await ends()).toEqual([])
    await play(history().reads(7, 280))
    expect(await ends()).toMatchObject([{ code: 'pruned' }])
    expect(positions()[0]).toBe(4)
  })
})

describe('the options', () => {
  it('take every preset', async () => {
    const { ctx } = await offloading(history(), Object.keys(PRESETS))
    expect(ctx.all('pruner').map(({ name }) => name)).toEqual(Object.keys(PRESETS))
  })

  it.each([
    ['constructor', 'there is no preset "constructor"'],
    ['__proto__', 'there is no preset "__proto__"'],
    [null, 'strategies[0]'],
    [{ method: 'drop', target: 'toString' }, 'strategies[0].target'],
    [{ method: 'drop', target: 'media', keep: 1 }, '"keep"'],
    [{ method: 'summarize', target: 'tool-arguments' }, 'takes only truncate or drop'],
    [{ method: 'drop', target: 'user-text', includeTools: ['a'] }, 'belongs to no tool'],
  ])('refuse %j', async (strategy, cause) => {
    const refusal = { code: 'bad-options', message: expect.stringContaining(cause) }
    await expect(offloading(history(), [strategy])).rejects.toMatchObject(refusal)
  })
})

describe('summarizing', () => {
  const strategy = { method: 'summarize', target: 'tool-results', includeTools: ['grep'] }

  it('puts a labelled summary of the result, asked for with its own call, before the marker', async () => {
    const { run, at, llm } = await offloading(mixed(), [strategy], { complete: () => 'Two hits.' })
    await run()
    await run()
    expect(textOf(at(4))).toMatch(/^\[A summary, not the original\]\nTwo hits\.\n\[\d+ characters offloaded; ref /)
    expect(llm).toHaveBeenCalledOnce()
    const { messages } = llm.mock.calls[0][0]
    expect(messages.flatMap(toolCalls)).toMatchObject([{ name: 'grep' }])
    expect(messages.map(textOf)).toContain(LONG + LONG)
  })

  it.each([
    ['fails', () => Promise.reject(new Error('down'))],
    ['says nothing', () => ' '],
    ['says too much', () => LONG],
    ['has no model', undefined],
  ])('truncates if the summarizer %s', async (_, complete) => {
    const { run, at } = await offloading(mixed(), [strategy], { complete })
    await run()
    expect(textOf(at(4)).startsWith(`${LONG.slice(0, 1024)}\n[`)).toBe(true)
  })

  it('never summarizes a preview', async () => {
    const first = { method: 'truncate', target: 'tool-results', headChars: 3000 }
    const { run, llm } = await offloading(mixed(), [first, strategy], { complete: () => 'x' })
    expect(await run()).toEqual([4])
    expect(llm).not.toHaveBeenCalled()
  })
})

describe('superseded results', () => {
  const read = ['read', { path: 'a' }] as const
  const twice = (first: string, second = first) => history().calls(read).results(first).calls(read).results(second)

  it('are dropped if that is safe, with a note that says why', async () => {
    const built = twice(LONG)
      .calls(['edit', { path: 'a', oldText: 'x' }])
      .results()
    const { run, at } = await offloading(built, ['superseded'])
    expect(await run()).toEqual([1])
    expect(textOf(at(1))).toMatch(/^\[Superseded: read again below\]\n\[\d+ characters offloaded; ref /)
  })

  it.each(['before', 'after'])('stay if the fresh one is shortened %s them in the pass', async (order) => {
    const cut = { method: 'truncate', target: 'tool-results', overChars: LONG.length }
    const strategies = order === 'before' ? [cut, 'superseded'] : ['superseded', cut]
    expect(await (await offloading(twice(LONG, `${LONG}\nmore`), strategies)).run()).toEqual([3])
  })

  it('stay if another plugin is about to shorten the fresh one', async () => {
    const { run, ctx } = await offloading(twice(LONG, `${LONG}\n${prose(2000)}`), ['superseded'])
    await ctx.plugin(ToolResultPruner)
    expect(await run()).toEqual([3])
  })

  it('stay if the call that rewrote the file is shortened', async () => {
    const built = () =>
      history()
        .calls(read)
        .results(LONG)
        .calls(['write', { path: 'a', content: LONG }])
        .results()
    const cut = { method: 'drop', target: 'tool-arguments' }
    expect(await (await offloading(built(), ['superseded'])).run()).toEqual([1])
    expect(await (await offloading(built(), ['superseded', cut])).run()).toEqual([2])
    expect(await (await offloading(built(), [cut, 'superseded'])).run()).toEqual([2])
  })

  it('stay if the fresh one has left the surface', async () => {
    const { run, ctx, session } = await offloading(twice(LONG).user('And?'), ['superseded'], { options: { keep: [] } })
    const [, , start, end] = session.state.nodes
    expect(await ctx.compaction.compactRegion(session, start.seq, end.seq)).toMatchObject({ code: 'summarized' })
    expect(await run()).toEqual([])
  })

  it('of another directory stay', async () => {
    const { run, session } = await offloading(history().calls(read).results(LONG), ['superseded'], {
      header: { cwd: '/a' },
    })
    await session.setHeader({ cwd: '/b' })
    await session.append(history().calls(read).results(LONG).messages)
    expect(await run()).toEqual([])
  })

  it('cost the cache nothing until a pass is due, over fifty rounds of reading and rewriting', async () => {
    const { play, session, ends, pressure } = await offloading(history().user('Go.'), ['superseded'])
    const rounds = history()
    for (let round = 0; round < 50; round++) {
      rounds
        .calls(read)
        .results(prose(100, `v${round}`))
        .calls(['write', { path: 'a', content: 'x' }])
        .results()
    }
    await play(rounds)
    expect(session.state.editedAt).toBe(-1)
    await session.setHeader({ window: 8000 })
    await pressure()
    expect(await ends()).toMatchObject([{ code: 'pruned' }])
  })
})
