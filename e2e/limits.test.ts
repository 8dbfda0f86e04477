import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { assistantMessage, toolCalls, toolResult, userMessage } from '#core'
import { codecs } from '#formats'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { createFoldback } from '../packages/foldback/src/public.js'
import { pdf, png } from './support/media.js'
import { ModelServer } from './support/model-server.js'

const picture = (width, height = 10, padding = 0) => ({
  type: 'media',
  mediaType: 'image/png',
  data: png(width, height, padding),
})
const document = (pages) => ({ type: 'media', mediaType: 'application/pdf', data: pdf(pages) })
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
const refusal = (status, message) => Object.assign(new Error(`${status} ${message}`), { status })

async function opened(header, messages = []) {
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => ctx.dispose())
  const session = await ctx.sessions.open('a', header)
  await session.append(messages)
  return { ctx, session }
}

/** An agent whose tool answers with the given blocks, against the strict server. */
async function agent(format, header, rules = {}) {
  const server = await ModelServer.start({ reply: () => ({ calls: [['look', {}]] }), ...rules })
  onTestFinished(() => server.close())
  const { ctx, session } = await opened(header, [userMessage('Look around.')])
  const path = { anthropic: 'messages', 'openai-chat': 'chat/completions', 'openai-responses': 'responses' }[format]
  const send = async (body) => {
    const response = await fetch(`${server.url}/${path}`, { method: 'POST', body: JSON.stringify(body) })
    if (!response.ok) throw refusal(response.status, await response.text())
    return response.json()
  }
  let reply = await session.step(codecs[format], send)
  let rewrites = 0
  const isSent = ({ data }) => JSON.stringify(server.requests.at(-1).body).includes(data)
  async function answer(blocks) {
    const { editedAt } = session.state
    await session.append(toolResult(toolCalls(reply)[0].id, blocks))
    reply = await session.step(codecs[format], send)
    if (session.state.editedAt !== editedAt) rewrites++
  }
  return { ctx, server, session, answer, isSent, rewrites: () => rewrites }
}

const HAIKU = { model: 'claude-haiku-4-5' }

describe('a limit that is sure for the model', () => {
  it('leaves a request at the limit untouched, and then removes the oldest, with room for more', async () => {
    const { server, answer, isSent, rewrites } = await agent('anthropic', HAIKU)
    const pictures = times(110, (index) => picture(index + 1))
    await answer(pictures.slice(0, 100))
    expect(pictures.slice(0, 100).every(isSent)).toBe(true)
    for (const next of pictures.slice(100)) await answer([next])
    expect(pictures.filter(isSent)).toEqual(pictures.slice(35))
    expect([server.refusals, rewrites()]).toEqual([[], 1])
  })

  it('sends as many of 200 pictures in one message as are allowed', async () => {
    const { server, answer, isSent } = await agent('anthropic', HAIKU)
    const pictures = times(200, (index) => picture(index + 1))
    await answer(pictures)
    expect(pictures.filter(isSent)).toEqual(pictures.slice(100))
    expect(server.refusals).toEqual([])
  })

  it('sends as many as the window holds, where that is the tighter limit', async () => {
    const { answer, isSent } = await agent('openai-responses', { model: 'gpt-4o', window: 32_000 })
    const pictures = times(200, (index) => picture(1024 + index, 1024))
    await answer(pictures)
    const sent = pictures.filter(isSent)
    expect(sent.length).toBeGreaterThan(30)
    expect(sent).toEqual(pictures.slice(-sent.length))
  })

  it('removes one old large picture sooner than many small ones, and old ones sooner than a new large one', async () => {
    const { server, answer, isSent } = await agent('anthropic', HAIKU)
    const [old, fresh, small] = [picture(2400), picture(2500), times(30, (index) => picture(index + 1))]
    await answer([...small.slice(0, 10), old])
    await answer(small.slice(10))
    expect([isSent(old), small.every(isSent)]).toEqual([false, true])
    await answer([fresh])
    expect([isSent(fresh), small.filter(isSent)]).toEqual([true, small.slice(-12)])
    expect(server.refusals).toEqual([])
  })

  it('removes only the picture that could never be sent', async () => {
    const { server, answer, isSent } = await agent('anthropic', HAIKU)
    const pictures = [picture(10), picture(9000), picture(20)]
    await answer(pictures)
    expect([pictures.map(isSent), server.refusals]).toEqual([[true, false, true], []])
  })

  it('counts the pages of all PDFs', async () => {
    const { server, answer, isSent } = await agent('anthropic', { model: 'claude-opus-5', window: 5_000_000 })
    const documents = [document(300), document(299), document(10)]
    for (const next of documents) await answer([next])
    expect([documents.map(isSent), server.refusals]).toEqual([[false, true, true], []])
  })

  it('is not assumed of an alias, or of a window that only some accounts have', async () => {
    for (const header of [{ model: 'prod', provider: 'anthropic' }, { model: 'claude-sonnet-4-5' }]) {
      const { session } = await opened({ ...header, window: 1_000_000 }, [userMessage(times(150, () => picture(9)))])
      expect((await session.prepare(plainCodec)).body.messages[0].blocks).toEqual(times(150, () => picture(9)))
    }
  })
})

describe('a limit that only a refusal shows', () => {
  it.each([
    ['openai-chat', { model: 'gpt-5' }, { pictures: 8 }, (index) => picture(index + 1, 1)],
    ['openai-responses', { model: 'gpt-5' }, { bytes: 400_000 }, (index) => picture(index + 1, 1, 30_000)],
    ['anthropic', { model: 'claude-opus-5' }, { pages: 200 }, (index) => document(10 + index)],
    ['anthropic', { model: 'claude-opus-5' }, {}, (index) => picture(2100 + index)],
  ])('is met once on %s %j %j, and the newest is always sent', async (format, header, media, make) => {
    const { server, answer, isSent, rewrites } = await agent(format, header, { media })
    for (const next of times(24, make)) {
      await answer([next])
      expect(isSent(next)).toBe(true)
    }
    expect(server.refusals).toHaveLength(1)
    expect(rewrites()).toBeLessThanOrEqual(6)
  })

  it('is never guessed at the cost of an unseen picture while a seen one remains', async () => {
    const { answer, isSent } = await agent('anthropic', HAIKU, { media: { bytes: 500_000 } })
    const [seen, unseen] = [picture(1, 1, 20_000), picture(2, 1, 360_000)]
    await answer([seen])
    await answer([unseen])
    expect([seen, unseen].map(isSent)).toEqual([false, true])
  })

  it('is found from far above within one step', async () => {
    const { session } = await opened(HAIKU, history().user('look').messages)
    for (const index of times(40, Number))
      await session.append([assistantMessage('next'), userMessage([picture(index + 1, 1, 30_000)])])
    const reply = await session.step(plainCodec, (body) => {
      if (JSON.stringify(body).length > 200_000) throw refusal(413, 'Request Entity Too Large')
      return body.messages.at(-1).blocks[0].type
    })
    expect(reply.blocks[0].text).toBe('media')
  })

  it('is met by compacting text, if that is what fills the body', async () => {
    const { server, answer, isSent } = await agent(
      'anthropic',
      { model: 'claude-opus-5' },
      { media: { bytes: 300_000 } },
    )
    for (const index of times(16, Number)) {
      const shot = picture(index + 1)
      await answer([{ type: 'text', text: prose(7000, `page${index}`) }, shot])
      expect(isSent(shot)).toBe(true)
    }
    expect(server.refusals.length).toBeLessThanOrEqual(2)
  })

  it('is forgotten with the model, and after a day', async () => {
    const { session } = await opened({ model: 'gpt-5' })
    const sent = async (most) => {
      await session.append(userMessage(times(3, () => picture(9))))
      const count = ({ messages }) => messages.at(-1).blocks.filter(({ type }) => type === 'media').length
      const reply = await session.step(plainCodec, (body) => {
        if (count(body) > most) throw refusal(400, `At most ${most} image(s) may be provided in one request.`)
        return String(count(body))
      })
      return reply.blocks[0].text
    }
    expect([await sent(1), await sent(9)]).toEqual(['1', '1'])
    await session.setHeader({ model: 'gpt-4o' })
    expect([await sent(9), await sent(2)]).toEqual(['3', '2'])
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 25 * 3_600_000)
    onTestFinished(() => clock.mockRestore())
    expect(await sent(9)).toBe('3')
  })
})

describe('a refusal that gives no reason', () => {
  const reading = (steps) => history().user('Fix the build.').reads(steps, 280).messages
  async function tries(share, error) {
    const { ctx, session } = await opened({ model: 'gpt-5' }, reading(20))
    await session.setHeader({ window: Math.round(ctx.tokenMeter.measure(session.state) / share) })
    const send = vi.fn().mockRejectedValue(error)
    for (let step = 0; step < 2; step++) await expect(session.step(plainCodec, send)).rejects.toBe(error)
    return send.mock.calls.length
  }

  it.each([
    [0.75, refusal(400, 'status code (no body)'), 3],
    [0.75, refusal(413, 'failed to parse request'), 3],
    [0.2, refusal(400, 'status code (no body)'), 2],
    [0.2, refusal(400, 'this conversation is too long for us'), 3],
    [0.75, refusal(400, "Unsupported parameter: 'top_k'"), 2],
  ])('at %d of the window, %s costs two steps %d requests', async (share, error, expected) => {
    expect(await tries(share, error)).toBe(expected)
  })
})

describe("the cap on a reply's length", () => {
  it('does not take the whole of a small window', async () => {
    const { ctx, session } = await opened({ window: 32_000, maxOutputTokens: 128_000, outputReserve: 128_000 })
    expect(ctx.tokenMeter.limits(session.state.header)).toEqual({ window: 32_000, budget: 28_000 })
  })

  it('gets all its room once the server has insisted on it', async () => {
    const header = { model: 'local', window: 32_000, maxOutputTokens: 27_000, outputReserve: 27_000 }
    const { server, answer } = await agent('openai-chat', header, { window: 32_000, overflow: 'vllm-output' })
    for (const index of times(24, Number)) await answer([{ type: 'text', text: prose(300, `part${index}`) }])
    expect(server.refusals).toHaveLength(1)
  })
})

it('a learned window outlasts opening the session again, and setHeader lifts it', async () => {
  const header = { model: 'gpt-5', window: 50_000 }
  const { ctx, session } = await opened(header, [userMessage('hi'), assistantMessage('hello')])
  const window = () => ctx.tokenMeter.limits(session.state.header).window
  for (const lifting of [{ window: 50_000 }, { learnedWindow: undefined }]) {
    await session.requestFailed(new Error('prompt is too long: 9000 tokens > 8000 maximum'))
    await ctx.sessions.open('a', header)
    expect(window()).toBe(8000)
    await session.setHeader(lifting)
    expect(window()).toBe(50_000)
  }
})
