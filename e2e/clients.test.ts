// What a wrapped client must keep of the client that it was made from.
import { once } from 'node:events'
import { createServer } from 'node:net'
import Anthropic from '@anthropic-ai/sdk'
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema'
import OldestAnthropic from 'anthropic-oldest'
import { FoldbackError, textOf } from 'foldback'
import * as anthropic from 'foldback/hosts/anthropic'
import * as openai from 'foldback/hosts/openai'
import OpenAI, { APIPromise, AzureOpenAI } from 'openai'
import { zodTextFormat } from 'openai/helpers/zod'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { declaredIn, hi, hostRig, LOOK_UP, long } from './support/host-rig.js'
import { REFUSALS } from './support/model-server.js'

const claude = (Sdk, pick) => ({
  Sdk,
  wrap: anthropic.withFoldback,
  resource: pick,
  body: { model: 'claude-sonnet-5', max_tokens: 200 },
})
const CLIENTS = {
  OpenAI: {
    Sdk: OpenAI,
    wrap: openai.withFoldback,
    resource: ({ chat }) => chat.completions,
    body: { model: 'gpt-5' },
  },
  Anthropic: claude(Anthropic, ({ messages }) => messages),
  'Anthropic, beta': claude(Anthropic, ({ beta }) => beta.messages),
  'the oldest Anthropic': claude(OldestAnthropic, ({ messages }) => messages),
}

/** A `fetch` whose streams stop after their first three events, and go on only with what `ending` is given. */
function stalling() {
  const stalled = { signal: undefined, ending: undefined, fetch: undefined }
  stalled.fetch = async (url, init) => {
    const response = await fetch(url, init)
    const opening = (await response.text()).split(/(?<=\n\n)/, 3).join('')
    const start = (controller) => {
      Object.assign(stalled, { signal: init.signal, ending: (text) => controller.enqueue(Buffer.from(text)) })
      stalled.ending(opening)
      init.signal.addEventListener('abort', () => controller.error(init.signal.reason))
    }
    return new Response(new ReadableStream({ start }), response)
  }
  return stalled
}

async function all(stream) {
  const chunks = []
  for await (const chunk of stream) chunks.push(chunk)
  return chunks
}

describe.each(Object.entries(CLIENTS))('%s', (_, { Sdk, wrap, resource, body }) => {
  async function rig(serving = {}, settings = {}, options = {}) {
    const host = await hostRig(serving)
    const bare = new Sdk({ ...host.connection, ...settings })
    const wrapped = resource(wrap(host.ctx, { session: 'a', client: bare, ...options }))
    const create = (fields = {}, request = {}) => wrapped.create({ ...body, messages: hi, ...fields }, request)
    return { ...host, bare, wrapped, create }
  }

  it.each([false, true])('gives what the bare client gives (streaming: %s)', async (stream) => {
    const [ours, theirs] = [await rig({}, {}, { declareTools: false }), await rig()]
    const read = (data) => (stream ? all(data) : data)
    const expected = await read(await resource(theirs.bare).create({ ...body, messages: hi, stream }))
    expect(await read(await ours.create({ stream }))).toEqual(expected)
    expect(await ours.stored()).toEqual(['hi', 'Done.'])
  })

  it("sends through the user's fetch, and keeps the request's id and address", async () => {
    const ids = { 'x-request-id': 'r1', 'request-id': 'r1' }
    const own = vi.fn(async (url, init) => {
      const response = await fetch(url, init)
      return Object.defineProperty(response, 'headers', {
        value: new Headers({ ...Object.fromEntries(response.headers), ...ids }),
      })
    })
    const { create, server } = await rig({}, { fetch: own }, { window: 4000 })
    const { data, response, request_id } = await create({ messages: long }).withResponse()
    expect([data._request_id, request_id, new URL(response.url).origin]).toEqual(['r1', 'r1', server.url])
    expect(own.mock.calls.map(([, init]) => JSON.parse(init.body))).toEqual([server.requests[0].body])
    expect(server.requests[0].tokens).toBeLessThan(4000)
  })

  it('hands on an error of ours as it is, with no retry', async () => {
    const { create, wrapped, ctx } = await rig({}, { maxRetries: 2 })
    const error = new FoldbackError('database-unavailable', 'the connection timed out')
    const open = vi.spyOn(ctx.sessions, 'open').mockRejectedValue(error)
    await expect(create()).rejects.toBe(error)
    await expect(create({ stream: true }).withResponse()).rejects.toBe(error)
    await expect(create().asResponse()).rejects.toBe(error)
    await expect(wrapped.parse({ ...body, messages: hi })).rejects.toBe(error)
    expect(open).toHaveBeenCalledTimes(4)
  })

  it("leaves the SDK's retries to the SDK, and syncs once for them all", async () => {
    const busy = { ...REFUSALS.rateLimit, headers: { 'retry-after-ms': '1' } }
    const { create, server, ctx, stored } = await rig(
      { reply: (_, turn) => (turn < 2 ? busy : 'Done.') },
      { maxRetries: 2 },
    )
    const open = vi.spyOn(ctx.sessions, 'open')
    await create()
    expect([server.requests.length, open.mock.calls.length]).toEqual([3, 1])
    expect(await stored()).toEqual(['hi', 'Done.'])
  })

  it("does not count the time before the request against the SDK's timeout", async () => {
    const { create, ctx, server } = await rig({}, { timeout: 60_000 })
    const open = ctx.sessions.open.bind(ctx.sessions)
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    onTestFinished(() => void vi.useRealTimers())
    vi.spyOn(ctx.sessions, 'open').mockImplementationOnce(async (...given) => {
      await vi.advanceTimersByTimeAsync(3_600_000)
      vi.useRealTimers()
      return open(...given)
    })
    await create()
    expect(server.requests).toHaveLength(1)
  })

  it("fails with the SDK's own error if nothing listens", async () => {
    const closed = createServer()
    await once(closed.listen(0, '127.0.0.1'), 'listening')
    const baseURL = `http://127.0.0.1:${closed.address().port}`
    await once(closed.close(), 'close')
    await expect((await rig({}, { baseURL })).create()).rejects.toBeInstanceOf(Sdk.APIConnectionError)
  })

  it("passes chunks on as they come, and then the SDK's error for one that failed", async () => {
    const stalled = stalling()
    const { create, stored } = await rig({}, { fetch: stalled.fetch })
    const chunks = (await create({ stream: true }))[Symbol.asyncIterator]()
    for (const _ of [1, 2, 3]) expect((await chunks.next()).done).toBe(false)
    stalled.ending('event: error\ndata: {"type":"error","error":{"message":"Overloaded"}}\n\n')
    const error = await chunks.next().catch((thrown) => thrown)
    expect([error instanceof Sdk.APIError, error.message]).toEqual([true, expect.stringContaining('Overloaded')])
    expect(await stored()).toEqual(['hi'])
  })

  it.each(['its signal', 'its own abort'])('hangs up when a stream is ended by %s', async (way) => {
    const [stalled, caller] = [stalling(), new AbortController()]
    const { wrapped } = await rig({}, { fetch: stalled.fetch })
    const stream = wrapped.stream({ ...body, messages: hi }, { signal: caller.signal })
    for (const event of ['content', 'text']) stream.on(event, () => (way === 'its signal' ? caller : stream).abort())
    await expect(stream.done()).rejects.toBeInstanceOf(Sdk.APIUserAbortError)
    expect(stalled.signal.aborted).toBe(true)
  })

  it('gives a stream that can be split', async () => {
    const { create, stored } = await rig()
    const [left, right] = (await create({ stream: true })).tee()
    const chunks = await all(left)
    expect([chunks.length > 3, await all(right), await stored()]).toEqual([true, chunks, ['hi', 'Done.']])
  })

  it('neither declares nor mentions our tools if told not to', async () => {
    const [silent, usual] = [
      await rig({}, {}, { window: 4000, declareTools: false }),
      await rig({}, {}, { window: 4000 }),
    ]
    for (const { create } of [silent, usual]) await create({ messages: long })
    expect(JSON.stringify(silent.server.requests[0].body)).not.toContain('retrieve_context')
    expect(JSON.stringify(usual.server.requests[0].body.messages)).toContain('retrieve_context')
  })
})

describe('an OpenAI client', () => {
  const chat = { model: 'gpt-5', messages: hi }

  it('returns a real APIPromise, and parses a structured reply', async () => {
    const { ctx, connection, stored } = await hostRig({ reply: () => '{"done":true}' })
    const client = openai.withFoldback(ctx, { session: 'a', client: new OpenAI(connection) })
    const body = {
      model: 'gpt-5',
      input: hi,
      text: { format: zodTextFormat(z.object({ done: z.boolean() }), 'state') },
    }
    const created = client.responses.create(body)
    expect([created instanceof APIPromise, (await created).output_text]).toEqual([true, '{"done":true}'])
    expect((await client.responses.parse(body)).output_parsed).toEqual({ done: true })
    expect(await stored()).toEqual(['hi', '{"done":true}'])
  })

  it("may be Azure's", async () => {
    const { ctx, server, stored } = await hostRig()
    const own = vi.fn(fetch)
    const azure = new AzureOpenAI({ baseURL: server.url, apiKey: 'test', apiVersion: 'v', deployment: 'd', fetch: own })
    await openai.withFoldback(ctx, { session: 'a', client: azure }).chat.completions.stream(chat).done()
    expect(own.mock.calls.map(([url]) => url)).toEqual([`${server.url}/deployments/d/chat/completions?api-version=v`])
    expect([server.requests[0].headers['api-key'], await stored()]).toEqual(['test', ['hi', 'Done.']])
  })

  it('may be a copy whose create is traced, which then sees what is sent', async () => {
    const { ctx, connection, server } = await hostRig()
    const bare = new OpenAI(connection)
    const { completions } = bare.chat
    const create = vi.fn(async (...given) => completions.create(...given))
    const copy = Object.assign(Object.create(Object.getPrototypeOf(completions)), completions, { create })
    const client = openai.withFoldback(ctx, { session: 'a', client: { ...bare, chat: { completions: copy } } })
    expect((await client.chat.completions.parse(chat)).choices[0].message.content).toBe('Done.')
    expect(await client.chat.completions.stream(chat).finalContent()).toBe('Done.')
    expect(create.mock.calls.map(([body]) => body)).toEqual(server.requests.map(({ body }) => body))
    expect(server.requests.map(declaredIn)).toEqual([['retrieve_context'], ['retrieve_context']])
  })

  it.each([false, true])('may be a stand-in with nothing but create (streaming: %s)', async (stream) => {
    const { ctx, connection, stored } = await hostRig()
    const create = async (body) => new OpenAI(connection).chat.completions.create(body)
    const client = openai.withFoldback(ctx, { session: 'a', client: { chat: { completions: { create } } } })
    const data = await client.chat.completions.create({ ...chat, stream })
    expect(JSON.stringify(stream ? await all(data) : data)).toContain('"finish_reason":"stop"')
    expect(await stored()).toEqual(['hi', 'Done.'])
  })
})

describe("an SDK's own tool loop", () => {
  const read = { name: 'read', description: 'Reads.' }

  it('is not offered our tools unless it was given them', async () => {
    const { ctx, connection, server } = await hostRig()
    const gpt = openai.withFoldback(ctx, { session: 'a', client: new OpenAI(connection) })
    const runnable = { type: 'function', function: { ...read, parameters: { type: 'object' }, function: () => '' } }
    await gpt.chat.completions.runTools({ model: 'gpt-5', messages: hi, tools: [runnable] }).done()
    const client = anthropic.withFoldback(ctx, { session: 'b', client: new Anthropic(connection) })
    const tools = [betaTool({ ...read, inputSchema: { type: 'object' }, run: () => '' })]
    await client.beta.messages.toolRunner({ ...CLIENTS.Anthropic.body, messages: hi, tools, thread: false })
    expect(server.requests.map(declaredIn)).toEqual([['read'], ['read']])
  })

  it.each([false, true])("runs them in Anthropic's runner, failures too (streaming: %s)", async (stream) => {
    const calls = [LOOK_UP, ['retrieve_context', { pattern: 7 }]]
    const { ctx, connection, server, originals } = await hostRig({ reply: (_, turn) => (turn ? 'Done.' : { calls }) })
    const client = anthropic.withFoldback(ctx, { session: 'a', client: new Anthropic(connection), window: 8000 })
    const tools = client.foldback.runnable()
    await client.beta.messages.toolRunner({ ...CLIENTS.Anthropic.body, messages: long, tools, thread: false, stream })
    const [found, failed, last] = (await originals()).slice(-3)
    expect([textOf(found), found.isError]).toEqual([expect.stringContaining('reads each file'), undefined])
    expect([textOf(failed), failed.isError]).toEqual([expect.stringContaining('Bad arguments'), true])
    expect(last.usage.input).toBe(server.requests[1].tokens)
  })
})
