import { SpanStatusCode } from '@opentelemetry/api'
import { RetrieveContext } from 'foldback/tools'
import { pino } from 'pino'
import { describe, expect, it, vi } from 'vitest'
import { assistantMessage, MemoryEventLog, userMessage } from '#core'
import { history } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { CHAT, relayBody } from '../packages/hosts/src/endpoints.js'
import { rig } from './support/engine-rig.js'
import { hi, hostRig } from './support/host-rig.js'
import { telemetry } from './support/telemetry.js'
import { gate } from './support/workers.js'

const SECRET = 'Fix the PRIVATE build.'
const reading = (steps) => history().user(SECRET).reads(steps, 280)
const header = { model: 'claude-x' }
const usage = { input: 900, output: 40, cacheRead: 800 }
const reply = (text) => ({ ...assistantMessage(text), model: 'claude-x-1', stop: 'end', usage })
const full = (more = {}) =>
  rig({ messages: reading(26).messages, header, complete: () => reply('PRIVATE gist'), ...more })

function heard(ctx) {
  const waits = []
  ctx.waiting$.subscribe((wait) => waits.push(wait))
  return { waits, told: () => waits.map(({ type, why }) => `${type} ${why}`) }
}

describe('spans', () => {
  it('nest a step, its pass, the summary call and storage', async () => {
    const { session } = await full()
    const { paths, named } = telemetry()
    await session.step(plainCodec, () => reply('Done.'))
    expect(paths()).toEqual(
      expect.arrayContaining([
        'foldback.step > foldback.prepare > foldback.pass > foldback.summary > chat claude-x',
        'foldback.step > foldback.prepare > foldback.pass > foldback.log.append',
        'foldback.step > chat claude-x',
        'foldback.step > foldback.log.append',
      ]),
    )
    expect(paths().filter((path) => !path.startsWith('foldback.step'))).toEqual([])
    expect(named('foldback.pass')[0].attributes).toMatchObject({
      'foldback.pass.trigger': 'pressure',
      'foldback.pass.outcome': 'committed',
      'foldback.pass.summarizer': 'model',
    })
    expect(named('chat claude-x').at(-1).attributes).toEqual({
      'foldback.purpose': 'agent',
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'anthropic',
      'gen_ai.conversation.id': 'a',
      'gen_ai.conversation.compacted': true,
      'gen_ai.request.model': 'claude-x',
      'gen_ai.response.model': 'claude-x-1',
      'gen_ai.response.finish_reasons': ['stop'],
      'gen_ai.usage.input_tokens': 900,
      'gen_ai.usage.output_tokens': 40,
      'gen_ai.usage.cache_read.input_tokens': 800,
    })
  })

  it('give a draft a trace of its own, linked to the step that began it', async () => {
    const { play } = await full({ messages: reading(19).messages, options: { draftAhead: true } })
    const { paths, named } = telemetry()
    await play(history().reads(4, 280))
    await vi.waitFor(() => expect(paths()).toContain('foldback.draft > foldback.summary > chat claude-x'))
    const causes = named('foldback.prepare').map((span) => span.spanContext().spanId)
    expect(causes).toContain(named('foldback.draft')[0].links[0].context.spanId)
  })

  it('keep a streamed step open until its last chunk is read and stored', async () => {
    const { ctx } = await hostRig()
    const { paths, named } = telemetry()
    const body = { model: 'gpt-5', messages: hi }
    const { relay } = relayBody(ctx, { session: 'a' }, { endpoint: CHAT, body, addsTools: false })
    async function* chunksOf() {
      yield { choices: [{ index: 0, delta: { content: 'Hello' } }] }
      yield {
        choices: [{ index: 0, delta: {}, finish_reason: 'stop' }],
        usage: { prompt_tokens: 8, completion_tokens: 1 },
      }
    }
    const { chunks } = await relay.streamed(async () => undefined, { chunksOf, isPreamble: CHAT.isPreamble })
    expect(named('foldback.step')).toEqual([])
    for await (const _ of chunks);
    await vi.waitFor(() => expect(named('foldback.step')).toHaveLength(1))
    expect(paths().filter((path) => !path.startsWith('foldback.step'))).toEqual([])
    expect(named('chat gpt-5')[0].attributes['gen_ai.usage.input_tokens']).toBe(8)
  })

  it('cover retrieval', async () => {
    const { ctx, session, pressure } = await full()
    await ctx.plugin(RetrieveContext)
    await pressure()
    const { paths } = telemetry()
    await ctx.tools.run(session, { type: 'tool-call', id: 'c', name: 'retrieve_context', arguments: '{"pattern":"e"}' })
    expect(paths().some((path) => path.startsWith('execute_tool retrieve_context > retrieval > foldback.log.'))).toBe(
      true,
    )
  })

  it("record a failure's type, and end", async () => {
    const { session } = await rig({ messages: [userMessage('hi')], header })
    const { named } = telemetry()
    const refusal = Object.assign(new Error(SECRET), { status: 401 })
    await expect(session.step(plainCodec, () => Promise.reject(refusal))).rejects.toBe(refusal)
    for (const [{ status, attributes }] of [named('foldback.step'), named('chat claude-x')])
      expect([status, attributes['error.type']]).toEqual([{ code: SpanStatusCode.ERROR }, '401'])
  })

  it.each([false, true])('hold content only with captureContent: %s', async (captureContent) => {
    const { session } = await full({ context: { captureContent }, complete: () => Promise.reject(new Error(SECRET)) })
    const { spans } = telemetry()
    await session.step(plainCodec, () => reply('PRIVATE'))
    const recorded = spans().map(({ name, attributes, events, status }) => [name, attributes, events, status])
    expect(JSON.stringify(recorded).includes('PRIVATE')).toBe(captureContent)
  })
})

it("metrics count the agent's tokens and ours apart, from an SDK that starts late", async () => {
  const { session } = await full()
  const { points } = telemetry()
  await session.step(plainCodec, () => reply('Done.'))
  const read = await points('gen_ai.client.inference.usage.cache_read.input_tokens')
  expect(read.map(({ attributes, value }) => [attributes['foldback.purpose'], value])).toEqual([
    ['pass', 800],
    ['agent', 800],
  ])
  for (const name of ['step', 'pass', 'summary']) {
    const [{ value, attributes }] = await points(`foldback.${name}.duration`)
    expect([value.count, attributes['gen_ai.conversation.id']]).toEqual([1, undefined])
  }
})

it('the logger hears what a pass did and why, and no content', async () => {
  const lines = []
  const logger = pino({ level: 'trace' }, { write: (line) => lines.push(JSON.parse(line)) })
  const complete = () => Promise.reject(Object.assign(new Error(SECRET), { status: 400 }))
  const { pressure } = await full({ messages: reading(30).messages, context: { logger }, complete })
  const { tokens } = await pressure()
  expect(lines).toMatchObject([
    { msg: 'summary call failed', session: 'a', error: '400' },
    { msg: 'pass committed', trigger: 'pressure', code: 'summarized', summarizer: 'extractive', ...tokens },
  ])
  expect(JSON.stringify(lines)).not.toContain('PRIVATE')
})

describe('waiting$', () => {
  it('tells of the wait for a draft, and then of the pass', async () => {
    const answer = gate()
    const { ctx, play } = await full({
      messages: reading(19).messages,
      options: { draftAhead: true },
      complete: () => answer.opened,
    })
    const { told } = heard(ctx)
    ctx.waiting$.subscribe(() => answer.open('gist'))
    await play(history().reads(13, 280))
    expect(told()).toEqual(['start draft', 'stop draft', 'start pass', 'stop pass'])
  })

  it("tells of the wait for another worker's lock", async () => {
    const [log, answer] = [new MemoryEventLog(), gate()]
    const first = await full({ log, messages: reading(34).messages, complete: () => answer.opened })
    const compacting = first.ctx.compaction.compactNow(first.session)
    await vi.waitFor(() => expect(first.llm).toHaveBeenCalled())
    const { ctx, session } = await rig({ log, header })
    const { told } = heard(ctx)
    ctx.waiting$.subscribe(({ why }) => why === 'lock' && answer.open('gist'))
    await Promise.all([session.prepare(plainCodec), compacting])
    expect(told().slice(-2)).toEqual(['start lock', 'stop lock'])
  })

  it.each(['abort', 'dispose'])('stops what it started after %s, also for a subscriber that came late', async (how) => {
    const { ctx, session, llm } = await full({ complete: () => gate().opened })
    const stop = new AbortController()
    const failure = session.prepare(plainCodec, { signal: stop.signal }).catch((error) => error)
    await vi.waitFor(() => expect(llm).toHaveBeenCalled())
    const { waits, told } = heard(ctx)
    await (how === 'abort' ? stop.abort() : ctx.dispose())
    await failure
    await vi.waitFor(() => expect(told()).toEqual(['start pass', 'stop pass']))
    expect(waits[1].id).toBe(waits[0].id)
  })

  it("shows a tenant only its own, and survives a subscriber's error", async () => {
    const { ctx } = await rig({})
    const [all, acme] = [heard(ctx), heard(ctx.forTenant('acme'))]
    ctx.waiting$.subscribe(() => JSON.parse('{'))
    for (const tenant of ['acme', 'other']) {
      const session = await ctx.forTenant(tenant).sessions.open('a', { window: 10_000 })
      await session.append(reading(26).messages)
      await session.prepare(plainCodec)
    }
    expect(all.waits.map(({ tenant }) => tenant)).toEqual(['acme', 'acme', 'other', 'other'])
    expect(acme.waits).toEqual(all.waits.slice(0, 2))
  })
})
