import { describe, expect, it, vi } from 'vitest'
import { refOf, textOf, toolResult } from '#core'
import { rig } from '../../../e2e/support/engine-rig.js'
import { history, prose } from '../../core/src/conformance/history.js'
import { plainCodec } from '../../core/src/conformance/plain-codec.js'
import { ToolResultPruner } from './tool-result-pruner.js'

async function pruning({ messages }, options = {}, header = {}) {
  const made = await rig({ messages, header, options: { auto: false } })
  const { ctx, session } = made
  await ctx.plugin(ToolResultPruner, options)
  const prunes = () => {
    const { state } = session
    const view = { state, candidates: state.nodes, counter: ctx.tokenMeter.counter(state), utilization: 1 }
    return ctx.all('pruner')[0].prune(view)
  }
  return { ...made, prunes, sent: async () => (await session.prepare(plainCodec)).body.messages.map(textOf) }
}

describe('at a pass', () => {
  it('text over 8,192 code points keeps its first 4,096 and last 1,024, and all else stays', async () => {
    const [fits, long] = ['😀'.repeat(8192), '😀'.repeat(8193)]
    const { prunes, session } = await pruning(history().user(long).says(long).calls('a', 'b').results(fits, long))
    const marker = `[3073 characters offloaded; ref ${refOf(session.state.nodes.at(-1))}]`
    expect(prunes().map(({ message }) => textOf(message))).toEqual([
      ['😀'.repeat(4096), marker, '😀'.repeat(1024)].join('\n'),
    ])
  })

  it('the size is of all text blocks together, and a picture and the error flag stay', async () => {
    const text = { type: 'text', text: 'a'.repeat(300) } as const
    const picture = { type: 'media', mediaType: 'image/png', data: 'AAAA' } as const
    const built = history()
      .calls('a')
      .add(toolResult('call_1', [text, picture, text], { isError: true }))
    const { prunes } = await pruning(built, { thresholdChars: 500, headChars: 2, tailChars: 1 })
    expect(prunes()).toMatchObject([{ message: { isError: true, blocks: [{ type: 'text' }, picture, { text: 'a' }] } }])
  })

  it('a second run changes nothing, even with no room between the ends and the threshold', async () => {
    const options = { thresholdChars: 200, headChars: 100, tailChars: 100 }
    const { prunes, session, dataOf } = await pruning(history().calls('a').results(prose(900)), options)
    const change = { prunes: prunes() }
    await session.compact({ trigger: 'manual', planned: session.state }, () => ({ code: 'x', reason: 'x', change }))
    expect(await dataOf('compaction/prune')).toMatchObject([{ strategy: 'tool-result' }])
    expect(prunes()).toEqual([])
  })

  it('what was retrieved stays until the model has seen it', async () => {
    const retrieved = () => history().calls('mcp__foldback__retrieve_context').results(prose(3000))
    expect((await pruning(retrieved())).prunes()).toEqual([])
    expect((await pruning(retrieved().says('I see.'))).prunes()).toHaveLength(1)
  })
})

describe('on arrival', () => {
  const [giant, long] = [prose(3000), prose(2000)]

  it('a giant is shortened before it is first sent, and a result that is only long is not', async () => {
    const { sent, ends, session, dataOf } = await pruning(history().user('Go.').calls('a', 'b').results(giant, long))
    expect((await sent()).slice(2)).toEqual([expect.stringContaining('characters offloaded'), long])
    await sent()
    expect(await dataOf('compaction/start')).toMatchObject([{ trigger: 'arrival' }])
    expect(await ends()).toMatchObject([{ outcome: 'committed', reason: 'a new result was over 2500 tokens' }])
    expect(session.state.rewrittenAt).toBeLessThan(1)
    expect((await session.originals()).map(textOf)).toContain(giant)
  })

  it.each([
    ['a reply has seen it', history().calls('a').results(giant).says('Hm.').user('And?'), {}],
    ['it was retrieved', history().calls('retrieve_context').results(giant), {}],
    ['its tool is excluded', history().calls('a').results(giant), { excludeTools: ['a'] }],
    ['the option is off', history().calls('a').results(giant), { onArrival: false }],
    ['the ratio is higher', history().calls('a').results(giant), { giantRatio: 0.5 }],
  ])('a giant is left, and nothing is logged, if %s', async (_, built, options) => {
    const { sent, ends } = await pruning(built, options)
    expect(await sent()).toContain(giant)
    expect(await ends()).toEqual([])
  })

  it('a giant in a pinned step is left', async () => {
    const { sent, session } = await pruning(history().calls('a').results(giant))
    await session.pin(session.state.nodes[0].origin)
    expect(await sent()).toContain(giant)
  })

  it('the size can be given in tokens', async () => {
    const { sent } = await pruning(history().calls('a').results(long), { giantTokens: 1000 }, { window: 1_000_000 })
    expect((await sent())[1]).toContain('characters offloaded')
  })

  it('a step without a long result counts no tokens', async () => {
    const { ctx, sent } = await pruning(history().calls('a').results(prose(500)))
    const counter = vi.spyOn(ctx.tokenMeter, 'counter')
    await sent()
    expect(counter).not.toHaveBeenCalled()
  })
})

it('ends that are longer than the threshold are refused', async () => {
  await expect(pruning(history(), { thresholdChars: 5000 })).rejects.toMatchObject({ code: 'bad-options' })
})
