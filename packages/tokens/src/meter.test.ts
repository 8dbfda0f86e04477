import { describe, expect, it, vi } from 'vitest'
import {
  afterChange,
  assistantMessage,
  Context,
  conversationOf,
  emptyState,
  fold,
  MemoryLog,
  toolResult,
  userMessage,
} from '#core'
import { anthropic, openaiResponses } from '#formats'
import { history, prose } from '../../core/src/conformance/history.js'
import { TiktokenMeter } from './meter.js'

async function open(header = { model: 'gpt-4o' }, options = {}) {
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  await ctx.plugin(TiktokenMeter, options)
  const session = await ctx.sessions.open('a', header)
  const meter = ctx.tokenMeter
  /** Turns of about 700 tokens, whose reported input is what `provider` makes of our own count. */
  async function talk(turns, provider) {
    for (let turn = 0; turn < turns; turn++) {
      await session.append(userMessage(prose(500)))
      const usage = { input: Math.round(provider(meter.estimate(session.state))), output: 2 }
      await session.appendReply({ ...assistantMessage('Go on.'), usage }, session.state.head)
    }
  }
  const measured = (state = session.state) => meter.measure(state) / meter.estimate(state)
  return { ctx, session, meter, talk, measured }
}

/** All but the last two nodes give way to a summary. */
function summaryOf({ nodes }) {
  const span = { start: nodes[0].seq, end: nodes.at(-3).seq }
  return {
    checkpoint: { span, message: userMessage(prose(2000), 'checkpoint'), summary: { text: 's', summarizer: 's' } },
  }
}

function sumOfParts(meter, state) {
  const counter = meter.counter(state)
  return conversationOf(state).messages.reduce((sum, one) => sum + counter.message(one), counter.header(state.header))
}

describe('with no usage', () => {
  it('measures the request that will be sent, with its closed calls and late results', async () => {
    const { session, meter } = await open({ model: 'gpt-4o', system: 'Be brief.' })
    await session.append(history().user('hi').reads(2, 50).add(toolResult('lost', 'late')).calls('read').messages)
    expect(meter.measure(session.state)).toBe(sumOfParts(meter, session.state))
  })

  it("counts each session in its own model's tokens", async () => {
    const { meter } = await open()
    const counter = (model) => meter.counter({ ...emptyState, header: { model } })
    const sizes = ['gpt-4o', 'claude-sonnet-4-5', 'claude-opus-4-7'].map((model) => counter(model).text(prose(500)))
    expect(sizes).toEqual([...new Set(sizes)].sort((a, b) => a - b))
    expect([counter('claude-opus-5').encoding, counter(undefined).encoding]).toEqual(['claude', 'o200k_base'])
  })

  it("ignores the usage of an imported reply, which is of someone else's request", async () => {
    const { session, measured } = await open()
    await session.append([userMessage('hi'), { ...assistantMessage('Hello.'), usage: { input: 9000, output: 2 } }])
    expect(measured()).toBe(1)
  })
})

describe('with usage', () => {
  const gateway = (estimate) => 1.3 * estimate + 2000

  it('predicts the next request from the last one and what has been added', async () => {
    const { session, meter, talk } = await open()
    await talk(20, gateway)
    await session.append(userMessage(prose(3000)))
    expect(meter.measure(session.state) / gateway(meter.estimate(session.state))).toBeCloseTo(1, 1.7)
    expect(sumOfParts(meter, session.state) / meter.measure(session.state)).toBeCloseTo(1, 2)
  })

  it('keeps the scale and the overhead over a compaction, but not the old size', async () => {
    const { session, meter, talk } = await open()
    await talk(20, gateway)
    const planned = afterChange(session.state, summaryOf(session.state))
    expect(meter.measure(planned) / gateway(meter.estimate(planned))).toBeCloseTo(1, 1)
    expect(sumOfParts(meter, planned) / meter.measure(planned)).toBeCloseTo(1, 2)
  })

  it('learns the same from the log after a restart, without counting any of it', async () => {
    const { ctx, session, talk } = await open()
    await talk(5, gateway)
    const counter = vi.fn(() => 1)
    const restarted = await open({}, { counter })
    const events = []
    for await (const page of session.log.read()) events.push(...page)
    const state = fold(emptyState, events, { projections: restarted.ctx.all('projection') })
    expect(ctx.tokenMeter.counter(state).text(prose(500))).toBe(ctx.tokenMeter.counter(session.state).text(prose(500)))
    expect(state.projections).toStrictEqual(JSON.parse(JSON.stringify(session.state.projections)))
    expect(counter).not.toHaveBeenCalled()
  })

  it('carries nothing to another model, on paper or in the log', async () => {
    const { session, talk, measured } = await open()
    await talk(5, gateway)
    expect(measured({ ...session.state, header: { model: 'gpt-4.1' } })).toBe(1)
    await session.append(userMessage('Next.'))
    const basis = session.state.head
    await session.setHeader({ model: 'gpt-4.1' })
    await session.appendReply({ ...assistantMessage('From the old model.'), usage: { input: 7000, output: 5 } }, basis)
    expect(measured()).toBe(1)
  })

  it('learns nothing from a reply that messages have overtaken', async () => {
    const { session, measured } = await open()
    await session.append(userMessage('One.'))
    const basis = session.state.head
    await session.append(userMessage(prose(500)))
    await session.appendReply({ ...assistantMessage('Yes.'), usage: { input: 3000, output: 2 } }, basis)
    expect(measured()).toBe(1)
  })

  it('follows a tokenizer that makes four times as many tokens', async () => {
    const { session, talk, measured } = await open()
    await talk(20, (estimate) => 4 * estimate)
    expect(measured(afterChange(session.state, summaryOf(session.state))) / 4).toBeCloseTo(1, 0.4)
  })

  it('takes what a gateway adds once for overhead, not for another tokenizer', async () => {
    const { session, meter, talk } = await open()
    await talk(10, (estimate) => estimate + (estimate > 3000 ? 1500 : 0))
    expect(meter.counter(session.state).text(prose(500))).toBe(meter.counter(emptyState).text(prose(500)))
    expect(meter.counter(session.state).header({})).toBe(meter.counter(emptyState).header({}) + 1500)
  })

  it('follows a provider that has once dropped something, such as old reasoning', async () => {
    const { session, meter, talk } = await open()
    await talk(12, (estimate) => estimate - (estimate > 7000 ? 1500 : 0))
    expect(meter.estimate(session.state) - meter.measure(session.state)).toBeCloseTo(1500, -1.5)
  })

  it.each([3000, 100_000])('never takes so much for overhead that nothing could fit (from %d)', async (window) => {
    const { session, meter, talk } = await open({ window })
    await talk(1, (estimate) => 4 * estimate)
    await session.setHeader({ learnedWindow: 3000 })
    expect(meter.counter(session.state).header({})).toBeLessThan(1600)
  })

  it.each([
    ['truncates the prompt in silence', (estimate) => Math.min(estimate, 4096)],
    ['reports zeros', () => 0],
    ['always reports 10', () => 10],
    ['always reports 1,000', () => 1000],
    ['reports more than any window holds', () => 1e9],
  ])('is not misled by a server that %s', async (_, provider) => {
    const { session, talk, measured } = await open()
    await talk(20, provider)
    for (const state of [session.state, afterChange(session.state, summaryOf(session.state))]) {
      expect(measured(state)).toBeGreaterThan(0.95)
      expect(measured(state)).toBeLessThan(1.15)
    }
  })

  it.each([
    ['hidden reasoning that is not sent back', { output: 5000, reasoning: 4500 }, 500],
    ['an output that leaves the reasoning unsaid', { output: 5000 }, undefined],
    ['an output read before the stream had ended', { output: 1 }, undefined],
  ])('sizes a reply rightly despite %s', async (_, output, expected) => {
    const { session, meter } = await open()
    await session.append(userMessage('hi'))
    const reply = { ...assistantMessage(prose(380)), usage: { input: 8, ...output } }
    await session.appendReply(reply, session.state.head)
    expect(meter.measure(session.state)).toBe(8 + (expected ?? meter.counter(emptyState).message(reply)))
  })
})

describe("a host's counter", () => {
  it('is neither scaled for Claude nor overruled by usage', async () => {
    const counter = { encoding: 'mine', text: (text) => text.length, message: () => 10, header: () => 100 }
    const { session, meter, talk } = await open({ model: 'claude-opus-5' }, { counter })
    await talk(3, () => 500)
    expect(meter.measure(session.state)).toBe(160)
    expect(meter.counter(session.state).text('four')).toBe(4)
    expect(meter.counter(session.state).encoding).toBe('mine')
  })

  it('may be a function, to which we add the framing', async () => {
    const { session, meter } = await open(undefined, { counter: (text) => text.length })
    expect(meter.counter(session.state).message(userMessage('four'))).toBe(8)
  })

  it.each([() => Number.NaN, () => -1, async () => 1])('is refused when it does not count: %s', async (counter) => {
    const { session, meter } = await open(undefined, { counter })
    expect(() => meter.counter(session.state).text('hi')).toThrow(expect.objectContaining({ code: 'bad-options' }))
  })
})

describe('a deferred tool', () => {
  const description = prose(1000)

  it('takes no room until a search loads it, and then takes it once', async () => {
    const tools = ['a', 'b'].map((name) => ({
      name,
      description,
      input_schema: { type: 'object' },
      defer_loading: true,
    }))
    const { session, meter } = await open(anthropic.read({ model: 'claude-opus-5', tools, messages: [] }).header)
    const definition = meter.counter(session.state).text(description)
    const search = async (id) => {
      const found = { type: 'tool_result', tool_use_id: id, content: [{ type: 'tool_reference', tool_name: 'a' }] }
      const call = { type: 'tool_use', id, name: 'search', input: {} }
      await session.append(
        anthropic.read({
          messages: [
            { role: 'assistant', content: [call] },
            { role: 'user', content: [found] },
          ],
        }).messages,
      )
      return Math.round(meter.measure(session.state) / definition)
    }
    expect(meter.measure(session.state)).toBeLessThan(20)
    expect([await search('s1'), await search('s2')]).toEqual([1, 1])
  })

  it("is left out of a namespace too, and counts where a search's output holds it", async () => {
    const tool = { type: 'function', name: 'a', description, parameters: {}, defer_loading: true }
    const tools = [tool, { type: 'namespace', name: 'crm', description: 'CRM', tools: [tool] }]
    const input = [{ type: 'tool_search_output', execution: 'server', tools: [tool] }]
    const { header, messages } = openaiResponses.read({ model: 'gpt-5.4', tools, input })
    const { session, meter } = await open(header)
    expect(meter.measure(session.state)).toBeLessThan(60)
    await session.append(messages)
    expect(meter.measure(session.state)).toBeGreaterThan(1000)
  })
})

it.each([
  { type: 'server_tool_use', name: 'web_search' },
  { type: 'web_search_call' },
  { type: 'tool-call', providerExecuted: true },
])('learns nothing from the summed usage of a reply with %j', async (value) => {
  const { session, meter, talk, measured } = await open()
  await talk(3, (estimate) => estimate)
  await session.append(userMessage(prose(5000)))
  const usage = { input: 3 * meter.measure(session.state), output: 9 }
  await session.appendReply(
    { ...assistantMessage([{ type: 'opaque', format: 'x', value }]), usage },
    session.state.head,
  )
  expect(measured()).toBeCloseTo(1, 1)
  expect(measured(afterChange(session.state, summaryOf(session.state)))).toBeCloseTo(1, 1)
})

it('warns once of a window that is only assumed', async () => {
  const logger = { warn: vi.fn(), child: () => logger }
  const ctx = new Context({ logger })
  await ctx.plugin(TiktokenMeter)
  for (const model of ['gpt-5', 'gpt-9', 'gpt-9']) ctx.tokenMeter.limits({ model })
  expect(logger.warn.mock.calls).toEqual([[{ model: 'gpt-9', window: 272_000 }, expect.stringContaining('assumed')]])
})
