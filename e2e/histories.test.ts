// What hosts do to their arrays, through a real client against the strict server.
import { setTimeout } from 'node:timers/promises'
import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { stepCountIs, streamText, wrapLanguageModel } from 'ai'
import { Context, createFoldback, openaiChat, textOf, userMessage, verifyLog } from 'foldback'
import * as ai from 'foldback/hosts/ai'
import * as anthropic from 'foldback/hosts/anthropic'
import * as openai from 'foldback/hosts/openai'
import { RetrieveContext } from 'foldback/tools'
import OpenAI from 'openai'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { prose } from '../packages/core/src/conformance/history.js'
import { ModelServer } from './support/model-server.js'
import { typesOf } from './support/workers.js'

const user = (content) => ({ role: 'user', content })
const said = (content) => ({ role: 'assistant', content })
const chat = (name, turns, words = 12) =>
  Array.from({ length: turns }, (_, turn) => [
    user(`${name} asks ${turn}`),
    said(prose(words, `${name}${turn}`)),
  ]).flat()

async function rig({ serving = { reply: (_, turn) => `Reply ${turn}.` }, engine = undefined, ...options } = {}) {
  const server = await ModelServer.start(serving)
  const ctx = await createFoldback({ db: 'memory', engine })
  onTestFinished(() => Promise.all([server.close(), ctx.dispose()]).then(() => undefined))
  const connection = { baseURL: server.url, apiKey: 'test', maxRetries: 0 }
  const client = openai.withFoldback(ctx, { session: 'a', ...options, client: new OpenAI(connection) })
  const sent = () => server.requests.at(-1).body.messages
  return {
    ctx,
    server,
    client,
    sent,
    claude: anthropic.withFoldback(ctx, { session: 'a', ...options, client: new Anthropic(connection) }),
    ask: async (messages) => (await client.chat.completions.create({ model: 'gpt-5', messages })).choices[0].message,
    session: () => ctx.sessions.get('a'),
    texts: async () => (await (await ctx.sessions.get('a')).originals()).map(textOf),
    async ids() {
      const ids = []
      for await (const { id } of ctx.sessions.list()) ids.push(id)
      return ids
    },
  }
}

describe('a call that takes back the end of the last one', () => {
  it.each([
    ['a note at the end', (text) => [user(text), user('It is noon.')]],
    ['passages in the newest message', (text) => [user(`Passages: tides rise.\n\n${text}`)]],
  ])('goes on in the same session from the first call, with %s', async (_, newest) => {
    const { ask, sent, ids, texts } = await rig()
    const history = []
    for (const text of ['one', 'two', 'three']) {
      const messages = [...history, ...newest(text)]
      history.push(user(text), await ask(messages))
      expect(sent()).toEqual(messages)
    }
    expect(await ids()).toEqual(['a'])
    expect((await texts()).slice(0, 4)).toEqual(['one', 'Reply 0.', 'two', 'Reply 1.'])
  })

  it('reads no message of the surface again', async () => {
    const { ctx, ask } = await rig()
    const history = [...chat('main', 100), user('more')]
    history.push(await ask([...history, user('It is noon.')]), user('and more'))
    const get = vi.spyOn(await ctx.log.open('a'), 'get')
    await ask([...history, user('It is one.')])
    expect(get.mock.calls.flatMap(([seqs]) => seqs)).toEqual([])
  })
})

it('takes an echo with other arguments under the same ids for the same reply, and sends the echo', async () => {
  const reply = (_, turn) => (turn ? 'Done.' : { calls: [['run', { command: 'cd /app && make' }]] })
  const { ask, sent, session } = await rig({ serving: { reply } })
  const [call] = (await ask([user('Build.')])).tool_calls
  const echo = { ...said(null), tool_calls: [{ ...call, function: { name: 'run', arguments: '{"command":"make"}' } }] }
  const messages = [user('Build.'), echo, { role: 'tool', tool_call_id: call.id, content: 'ok' }]
  await ask(messages)
  expect(sent()).toEqual(messages)
  expect(await typesOf(await session())).not.toContain('surface/revert')
})

describe('the results of parallel calls', () => {
  const calls = ['x', 'y'].map((id) => ({ id, type: 'function', function: { name: 'look', arguments: '{}' } }))
  const answered = (...results) => [
    user('Look.'),
    { ...said(null), tool_calls: calls },
    ...results.map(([tool_call_id, content]) => ({ role: 'tool', tool_call_id, content })),
  ]

  it('may change places, but swapping their texts is an edit', async () => {
    const session = await (await rig()).ctx.sessions.open('a')
    const sync = (...results) => session.sync(openaiChat.read(answered(...results)).messages)
    await sync(['x', 'red'], ['y', 'blue'])
    expect(await sync(['y', 'blue'], ['x', 'red'])).toMatchObject({ added: 0, rewound: 0 })
    expect(await sync(['x', 'blue'], ['y', 'red'])).toMatchObject({ added: 2, rewound: 2 })
  })

  it('replace the "outcome unknown" of a call that was closed meanwhile', async () => {
    const { ask, sent } = await rig()
    await ask(answered(['x', 'red']))
    expect(sent().at(-1).content).toContain('Outcome unknown')
    await ask(answered(['x', 'red'], ['y', 'blue']))
    expect(sent()).toEqual(answered(['x', 'red'], ['y', 'blue']))
  })
})

describe('a host that drops its oldest messages', () => {
  it.each([0, 1, 2, 4])(
    'goes on in its session, and sends none of them again, with %i kept at the start',
    async (first) => {
      const { ask, sent, ids, texts } = await rig()
      const history = []
      for (const keeps of [5, 5, 5, 5, 5, 5, 3, 9, 99]) {
        history.push(user(`Question ${history.length}`))
        const messages = history.filter((_, at) => at < first || at >= history.length - keeps)
        history.push(await ask(messages))
        expect(sent()).toEqual(messages)
      }
      expect(await ids()).toEqual(['a'])
      expect(await texts()).toEqual(history.map(({ content }) => content))
    },
  )

  it('is followed though every reply reads the same, and every call has the same id', async () => {
    const session = await (await rig()).ctx.sessions.open('a')
    const call = { id: 'call_0', type: 'function', function: { name: 'look', arguments: '{}' } }
    const steps = []
    for (let step = 0; step < 8; step++) {
      steps.push({ ...said(null), tool_calls: [call] }, { role: 'tool', tool_call_id: call.id, content: `${step}` })
      const { messages } = openaiChat.read([user('Look.'), ...steps.slice(-6)])
      expect(await session.sync(messages)).toMatchObject({ added: step ? 2 : 3, rewound: 0 })
      expect(session.state.nodes.map(({ message }) => textOf(message))).toEqual(messages.map(textOf))
    }
  })

  it('loses a checkpoint once it has dropped all that stands behind it', async () => {
    const { ask, sent } = await rig({ window: 4000 })
    const history = [...chat('old', 12, 300), user('next')]
    history.push(await ask(history), user('last'))
    expect(JSON.stringify(sent())).toContain('[Checkpoint')
    await ask(history.slice(-3))
    expect(sent()).toEqual(history.slice(-3))
  })
})

it('a return to an earlier branch stores nothing again, and finds its checkpoint, also in another process', async () => {
  const { ctx, ask, sent, session, texts } = await rig({ window: 4000 })
  const trunk = chat('trunk', 2)
  const left = [...trunk, ...chat('left', 12, 300), user('left goes on')]
  left.push(await ask(left))
  const before = sent()
  await ask([...trunk, user('right')])
  expect(sent()).toEqual([...trunk, user('right')])
  const from = (await session()).state.head + 1
  // A new context on the same log has none of the first one's memory.
  const other = await createFoldback({ db: 'memory', engine: false })
  const copy = await other.sessions.open('a')
  for await (const events of (await session()).log.read()) await copy.import({ events })
  expect(await copy.sync(openaiChat.read(left).messages)).toMatchObject({ added: 0, rewound: 2 })

  await ask([...left, user('again')])
  expect(sent().slice(0, before.length)).toEqual(before)
  expect(await typesOf(await session(), from)).toEqual(['surface/revert', 'user/message', 'assistant/message'])
  expect(copy.state.nodes).toEqual((await session()).state.nodes.slice(0, -2))
  expect((await texts()).slice(0, -2)).toEqual(left.map(({ content }) => content))
  await (await ctx.sessions.get('a')).undo()
  expect((await session()).state.nodes.map(({ message }) => textOf(message))).toEqual(await texts())
})

describe('another conversation under the same id', () => {
  it('is not begun by each call that has only a system prompt', async () => {
    const { ask, ids } = await rig()
    for (let call = 0; call < 3; call++) await ask([{ role: 'system', content: 'Greet.' }])
    expect(await ids()).toEqual(['a'])
  })

  it('gets a linked session: a title, an edited first message, a sub-agent twice, a summary of its own', async () => {
    const { ctx, ask, sent, ids } = await rig()
    const conversations = [
      [user('Give this a title.')],
      [...chat('main', 3), user('more')],
      [user('edited'), ...chat('main', 3).slice(1), user('more')],
      [user('Find the tests.')],
      [user('Find the docs.')],
      [user('Summary so far: all is well.'), user('Go on.')],
    ]
    for (let round = 0; round < 2; round++) {
      for (const messages of conversations) {
        const reply = await ask(messages)
        expect(sent()).toEqual(messages)
        messages.push(reply, user('And then?'))
      }
    }
    expect(await ids()).toHaveLength(conversations.length)
    for (const id of await ids()) expect(await typesOf(await ctx.sessions.get(id))).not.toContain('surface/revert')
    await ctx.sessions.delete('a')
    expect(await ids()).toEqual([])
  })

  it.each([
    ['a linked session', []],
    ['a branch', chat('trunk', 2)],
  ])('retrieves from its own messages alone, as %s', async (_, trunk) => {
    const reply = () => ({ calls: [['retrieve_context', { pattern: 'secret' }]] })
    const { ctx, ask, client } = await rig({ serving: { reply }, window: 4000 })
    await ctx.plugin(RetrieveContext)
    const asked = []
    for (const name of ['ann', 'bob']) {
      const messages = [
        ...trunk,
        user(name),
        said(`secret of ${name}\n${prose(300)}`),
        ...chat(name, 12, 300),
        user('?'),
      ]
      asked.push((await ask(messages)).tool_calls[0])
    }
    const found = []
    for (const call of asked) found.push(JSON.stringify(await client.foldback.answer(call)).match(/secret of \w+/g))
    expect(found).toEqual([['secret of ann'], ['secret of bob']])
  })
})

describe.each([
  ['linked sessions', []],
  ['branches', chat('trunk', 2)],
])('sub-agents that run at once, as %s', (_, trunk) => {
  const names = Array.from({ length: 20 }, (_, at) => `agent${at}`)
  const few = names.slice(0, 3)
  const withSecret = (name) => [
    user(name),
    said(`secret of ${name}\n${prose(300)}`),
    ...chat(name, 12, 300),
    user(name),
  ]

  it('each retrieve their own messages, also with no id for the call', async () => {
    const reply = ({ lastText }) => ({ calls: [['retrieve_context', { pattern: `secret|${lastText}!` }]] })
    const { ctx, ask, client } = await rig({ serving: { reply }, window: 4000 })
    await ctx.plugin(RetrieveContext)
    const replies = await Promise.all(few.map((name) => ask([...trunk, ...withSecret(name)])))
    const [{ function: runnable }] = client.foldback.runnable()
    for (const run of [client.foldback.answer, (call) => runnable.function(call.function.arguments)]) {
      const results = await Promise.all(replies.map(({ tool_calls }) => run(tool_calls[0])))
      const found = results.map((result) => JSON.stringify(result).match(/secret of \w+/g))
      expect(found).toEqual(few.map((name) => [`secret of ${name}`]))
    }
  })

  it('each retrieve their own messages in streamText, which runs a tool before a slow stream has closed', async () => {
    const reply = ({ body, lastText }) =>
      body.messages.at(-1).role === 'tool' ? lastText : { calls: [['retrieve_context', { pattern: 'secret' }]] }
    const { ctx, server } = await rig({ serving: { reply } })
    await ctx.plugin(RetrieveContext)
    const wrapStream = async ({ doStream }) => {
      const { stream } = await doStream()
      return { stream: stream.pipeThrough(new TransformStream({ flush: () => setTimeout(50) })) }
    }
    const model = wrapLanguageModel({
      model: createOpenAI({ baseURL: server.url, apiKey: 'test' }).chat('gpt-5'),
      middleware: { specificationVersion: 'v3', wrapStream },
    })
    const agent = { ...ai.withFoldback(ctx, { session: 'a', window: 4000, model }), stopWhen: stepCountIs(2) }
    const texts = await Promise.all(
      few.map((name) => streamText({ ...agent, messages: [...trunk, ...withSecret(name)] }).text),
    )
    expect(texts.map((text) => text.match(/secret of \w+/g))).toEqual(few.map((name) => [`secret of ${name}`]))
  })

  it('have each message stored once, also when they trim', async () => {
    const { ctx, ask, ids } = await rig()
    const converse = async (name) => {
      const own = [...chat(name, 1), user(`${name} again`)]
      own.push(await ask([...trunk, ...own]), user(`${name} at last`))
      await ask([...trunk, ...own.slice(trunk.length > 0 ? 0 : 2)])
    }
    await Promise.all(names.map(converse))
    const types = await Promise.all((await ids()).map(async (id) => typesOf(await ctx.sessions.get(id))))
    expect(types.flat().filter((type) => type.endsWith('/message'))).toHaveLength(trunk.length + 6 * names.length)
    expect(await verifyLog((await ctx.sessions.get('a')).log)).toMatchObject({ ok: true })
  })
})

it('a return to a branch that this process has not seen reads only that stretch of the log', async () => {
  const { ctx } = await rig()
  const branches = ['left', 'right'].map((name) => openaiChat.read([...chat('trunk', 1), ...chat(name, 1)]).messages)
  const sessions = [await ctx.sessions.open('a'), await new Context({ parent: ctx }).sessions.open('a')]
  for (let turn = 0; turn < 20; turn++) await sessions[turn % 2].sync(branches[turn % 2])
  const read = vi.spyOn(await ctx.log.open('a'), 'read')
  expect(await sessions[0].sync(branches[0])).toMatchObject({ added: 0, rewound: 2 })
  expect(Math.min(...read.mock.calls.map(([{ from = 0 }]) => from))).toBeGreaterThan(sessions[0].state.head - 4)
})

describe('a side request on the same history', () => {
  it('gets the compacted history, and the next turn extends the last', async () => {
    const { ask, sent } = await rig({ window: 4000 })
    const history = [...chat('main', 12, 300), user('next')]
    history.push(await ask(history))
    const before = sent()
    await ask([...history, user('By the way?')])
    expect(sent().slice(0, before.length)).toEqual(before)
    await ask([...history, user('Go on.')])
    expect(sent()).toEqual([...before, history.at(-1), user('Go on.')])
  })

  it('may run beside the turn', async () => {
    const { ask, server } = await rig()
    const requests = ['one', 'two', 'three', 'four'].map((text) => [...chat('main', 2), user(text)])
    await Promise.all(requests.map(ask))
    expect(server.requests.map(({ body }) => body.messages)).toEqual(expect.arrayContaining(requests))
  })
})

describe('thinking that is bound to its history', () => {
  const thinks = () => ({ thinking: 'Hm.', calls: [['look', {}]] })
  const tools = [{ name: 'look', input_schema: { type: 'object' } }]
  async function round(claude, messages, rest = {}) {
    const thinking = { type: 'enabled', budget_tokens: 1024 }
    const body = { model: 'claude-sonnet-5', max_tokens: 1100, thinking, tools, messages, ...rest }
    const { content } = await claude.messages.create(body)
    messages.push(said(content), user([{ type: 'tool_result', tool_use_id: content.at(-1).id, content: prose(500) }]))
  }

  it('stays when the host changes its own tools or prompt', async () => {
    const { claude, sent } = await rig({ serving: { reply: thinks, boundThinking: false } })
    const messages = [user('Look.')]
    await round(claude, messages)
    await round(claude, messages, { system: 'It is noon.', tools: [...tools, { ...tools[0], name: 'other' }] })
    expect(sent()).toEqual(messages.slice(0, -2))
  })

  it('stays on one branch when another is compacted', async () => {
    const { claude, sent, server } = await rig({ serving: { reply: thinks }, window: 8000 })
    const main = [user('Look.')]
    for (let step = 0; step < 2; step++) await round(claude, main)
    const fork = [...main.slice(0, -1), user([...main.at(-1).content, { type: 'text', text: 'You are a fork.' }])]
    await round(claude, main)
    for (let step = 0; step < 12; step++) await round(claude, fork)
    expect(JSON.stringify(sent())).toMatch(/Checkpoint|offloaded/)
    await round(claude, main)
    expect(sent()).toEqual(main.slice(0, -2))
    expect(server.refusals).toEqual([])
  })
})

it("a message that a plugin's hook appends is sent, and is not taken for another worker's", async () => {
  const { ctx, ask, sent } = await rig()
  const remind = ({ session }) => session.append(userMessage('Be brief.', 'harness'))
  await ctx.plugin({ name: 'remind', options: z.object({}), start: (scope) => scope.on('agent/pre-step', remind) })
  const history = [user('one')]
  history.push(await ask(history), user('two'))
  await ask(history)
  expect(JSON.stringify(sent()).match(/one|Reply 0|two|Be brief/g)).toEqual(['one', 'Reply 0', 'two', 'Be brief'])
})

it('a tool is declared for as long as its plugin is installed, also in a session that is open', async () => {
  const { ctx } = await rig()
  const session = await ctx.sessions.open('own', { model: 'gpt-5', tools: [{ name: 'look' }] })
  await session.append(userMessage('Hi'))
  const declared = async () => (await session.prepare(openaiChat)).body.tools.map((tool) => tool.function.name)
  const installed = await ctx.plugin(RetrieveContext)
  expect(await declared()).toEqual(['look', 'retrieve_context'])
  await installed.dispose()
  expect(await declared()).toEqual(['look'])
})
