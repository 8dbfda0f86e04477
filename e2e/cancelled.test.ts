import { gateway } from 'foldback/gateway'
import { describe, expect, it, vi } from 'vitest'
import { sumUsage, textOf, userMessage } from '#core'
import { openaiChat } from '#formats'
import { CHAT, relayBody } from '../packages/hosts/src/endpoints.js'
import { hi, hostRig, user } from './support/host-rig.js'
import { eventsOf, gate, typesOf } from './support/workers.js'

const WORDS = Array.from({ length: 50 }, (_, at) => `word${at} `)
const SAID = WORDS.join('')
const chunkOf = (content) => ({ choices: [{ index: 0, delta: { content } }] })
const completion = { choices: [{ message: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' }] }

/** Says all of its words, and then nothing for good. */
async function* stalling(words = WORDS) {
  yield* words.map(chunkOf)
  await gate().opened
}

async function said(session) {
  const chunks = (await eventsOf(session)).filter(({ type }) => type === 'assistant/chunk')
  return chunks.map(({ data }) => data.chunk.choices[0].delta.content).join('')
}

describe('a cancelled stream', () => {
  it.each([50, 128, 150])('of a step leaves its %i chunks in the log, and the session as it was', async (count) => {
    const { ctx } = await hostRig()
    const session = await ctx.sessions.open('a', { model: 'gpt-5' })
    await session.append(userMessage('hi'))
    const [stop, words] = [new AbortController(), Array(count).fill('word ')]
    let seen = 0
    const options = { signal: stop.signal, onChunk: () => ++seen === count && stop.abort() }
    await expect(session.step(openaiChat, () => stalling(words), options)).rejects.toMatchObject({ name: 'AbortError' })
    expect([await said(session), session.state.nodes.length]).toEqual([words.join(''), 1])
    expect((await sumUsage(ctx)).total.agent).toMatchObject({ calls: 1, unreported: 1 })
  })

  const relayOf = (ctx, messages, signal = undefined) =>
    relayBody(ctx, { session: 'a' }, { endpoint: CHAT, body: { model: 'gpt-5', messages }, addsTools: false, signal })
      .relay
  const shape = { chunksOf: () => stalling(), isPreamble: CHAT.isPreamble }

  it.each([
    ['stops reading', 'keeps'],
    ['stops reading', 'drops'],
    ['aborts', 'keeps'],
    ['aborts', 'drops'],
  ])('of a host that %s, and %s what it got, is logged and costs no rewind', async (how, what) => {
    const { ctx } = await hostRig()
    const stop = new AbortController()
    const { chunks } = await relayOf(ctx, hi, stop.signal).streamed(async () => undefined, shape)
    for (const _ of WORDS) await chunks.next()
    await (how === 'aborts' ? stop.abort() : chunks.return())
    const session = await ctx.sessions.get('a')
    await vi.waitFor(async () => expect(await said(session)).toBe(SAID))

    const next = [...hi, ...(what === 'keeps' ? [{ role: 'assistant', content: SAID }] : []), user('Stop.')]
    const send = vi.fn(async () => completion)
    await relayOf(ctx, next).whole(send, (response) => response)
    expect(send).toHaveBeenCalledWith(next)
    expect(await typesOf(session)).not.toContain('surface/revert')
    expect((await session.originals()).map(textOf)).toEqual([...next.map(({ content }) => content), 'Done.'])
  })

  it('that was never read is logged as far as it came', async () => {
    const { ctx } = await hostRig()
    const { chunks } = await relayOf(ctx, hi).streamed(async () => undefined, shape)
    await chunks.return()
    expect(await said(await ctx.sessions.get('a'))).toBe(WORDS[0])
  })

  it("of the gateway's client is logged when that hangs up", async () => {
    const { ctx, server } = await hostRig()
    const upstream = async (_, { signal }) => {
      const start = (body) => {
        for (const word of WORDS) body.enqueue(Buffer.from(`data: ${JSON.stringify(chunkOf(word))}\n\n`))
        signal.addEventListener('abort', () => body.error(signal.reason))
      }
      return new Response(new ReadableStream({ start }), { headers: { 'content-type': 'text/event-stream' } })
    }
    const send = gateway(ctx, { upstream: new URL(server.url).origin, fetch: upstream })
    const body = JSON.stringify({ model: 'gpt-5', messages: hi, stream: true })
    const response = await send(new URL('/v1/chat/completions', server.url), { method: 'POST', body })
    let got = ''
    for await (const piece of response.body) {
      got += Buffer.from(piece)
      if (got.includes(WORDS.at(-1))) break
    }
    const [{ id, tenant }] = (await ctx.sessions.page({ everyTenant: true })).sessions
    const session = await (tenant ? ctx.forTenant(tenant) : ctx).sessions.get(id)
    await vi.waitFor(async () => expect(await said(session)).toBe(SAID))
  })
})
