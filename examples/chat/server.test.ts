import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { createFoldback } from 'foldback'
import { OpenAILlm } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { expect, it, onTestFinished } from 'vitest'
import { ModelServer } from '../../e2e/support/model-server.js'
import { freshDb } from '../../e2e/support/postgres.js'
import { telemetry } from '../../e2e/support/telemetry.js'
import { prose } from '../../packages/core/src/conformance/history.js'
import { chatServer } from './server.js'

/** The server, on a model that numbers its replies. A user signs in as `tenant:user`. */
async function started() {
  const model = await ModelServer.start({ window: 4000, reply: (_, turn) => `This is reply ${turn}.` })
  const connection = { baseURL: model.url, apiKey: 'dummy' }
  const ctx = await createFoldback({ db: await freshDb(), engine: { draftAhead: false } })
  await ctx.plugin(OpenAILlm, { model: 'gpt-5', client: new OpenAI(connection) })
  const server = chatServer({
    ctx,
    client: new OpenAI(connection),
    header: { model: 'gpt-5', window: 4000 },
    signIn({ headers }) {
      const [tenant, user] = headers.authorization?.split(':') ?? []
      return tenant && user ? { tenant, user } : undefined
    },
  }).listen(0, '127.0.0.1')
  onTestFinished(async () => {
    server.close().closeAllConnections()
    await Promise.all([ctx.dispose(), model.close()])
  })
  await once(server, 'listening')
  const as = (authorization: string) => async (route: string, body?: object) => {
    const [method, path] = route.split(' ')
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`
    const response = await fetch(url, { method, headers: { authorization }, body: JSON.stringify(body) })
    const lines = (await response.text()).split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []))
    return { status: response.status, lines, text: lines.map(({ text }) => text).join(''), ...lines.at(-1) }
  }
  return { model, as }
}

const textsIn = ({ messages }) => messages.map(({ text }) => text)

it('streams replies, and keeps tenants and users apart under one chat id', async () => {
  const { as } = await started()
  const [ann, namesake, bob] = [as('acme:ann'), as('globex:ann'), as('acme:bob')]
  const reply = await ann('POST /chats/trip/messages', { text: 'To Oslo.' })
  expect([reply.text, reply.lines.length > 2]).toEqual(['This is reply 0.', true])
  await namesake('POST /chats/trip/messages', { text: 'To Lima.' })
  expect(textsIn(await namesake('GET /chats/trip'))).toEqual(['To Lima.', 'This is reply 1.'])
  expect([(await bob('GET /chats/trip')).status, (await as('')('GET /chats')).status]).toEqual([404, 401])
  expect((await ann('POST /chats/trip/messages', {})).status).toBe(400)
  expect((await namesake('DELETE /chats')).erased).toBe(1)
  expect((await ann('GET /chats')).chats).toEqual([{ chat: 'trip' }])
})

it('regenerates in place, and edits in a fork', async () => {
  const { as, model } = await started()
  const ann = as('acme:ann')
  for (const text of ['Plan a trip.', 'To Oslo.']) await ann('POST /chats/trip/messages', { text })
  await ann('POST /chats/trip/regenerate')
  expect(model.requests[2]?.body).toEqual(model.requests[1]?.body)
  const before = await ann('GET /chats/trip')
  expect(textsIn(before)).toEqual(['Plan a trip.', 'This is reply 0.', 'To Oslo.', 'This is reply 2.'])

  const { chat } = await ann('POST /chats/trip/edit', { message: before.messages[2].id, text: 'To Lisbon.' })
  const after = await ann(`GET /chats/${chat}`)
  expect(after.messages.slice(0, 2)).toEqual(before.messages.slice(0, 2))
  expect(textsIn(after).slice(2)).toEqual(['To Lisbon.', 'This is reply 3.'])
  expect((await ann('GET /chats')).chats).toEqual([{ chat, from: 'trip' }, { chat: 'trip' }])
})

it('says that it is compacting before the reply, and leaves spans that hold no content', async () => {
  const { as, model } = await started()
  const { paths, named, spans } = telemetry()
  const ann = as('acme:ann')
  const replies = []
  for (let turn = 0; turn < 8; turn++)
    replies.push(await ann('POST /chats/long/messages', { text: prose(400, 'PRIVATE') }))

  const slow = replies.find(({ lines }) => lines[0].compacting)
  expect(slow.lines.slice(0, 3)).toEqual([{ compacting: true }, { compacting: false }, { text: expect.any(String) }])
  expect([(await ann('GET /chats/long')).messages.length, model.refusals]).toEqual([16, []])
  expect(paths()).toEqual(
    expect.arrayContaining([
      'foldback.step > foldback.prepare > foldback.pass > foldback.summary > chat gpt-5',
      'foldback.step > chat gpt-5',
      'foldback.step > foldback.log.append',
    ]),
  )
  expect(named('foldback.step')).toHaveLength(8)
  expect(named('chat gpt-5').at(-1)?.attributes).toMatchObject({
    'gen_ai.conversation.id': 'ann/long',
    'gen_ai.usage.input_tokens': model.requests.at(-1)?.tokens,
  })
  expect(JSON.stringify(spans().map(({ attributes, events }) => [attributes, events]))).not.toContain('PRIVATE')
})
