import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { checkEvent, freeze, hasCode, messageEvent } from '#core'
import { violations } from '../../../e2e/support/validate.js'
import { ASK, BODIES, mutations, parsed } from '../fixtures/samples.js'
import { anthropic, codecs, openaiChat, openaiResponses } from './public.js'

const stored = (value) => freeze(JSON.parse(JSON.stringify(value)))

function objectsIn(value, found = new Set()) {
  if (typeof value === 'object' && value !== null && found.add(value))
    for (const item of Object.values(value)) objectsIn(item, found)
  return found
}

function shared(a, b) {
  const ofA = objectsIn(a)
  return [...objectsIn(b)].filter((object) => ofA.has(object))
}

describe.each(BODIES)('%s', (name) => {
  const codec = codecs[name.replace('.json', '')]
  const body = parsed(name)

  test('comes back from the log as it was', () => {
    expect(codec.export(stored(codec.read(body)))).toStrictEqual(body)
  })

  test('shares no object with what is read from it, nor that with what is written', () => {
    const conversation = codec.read(body)
    expect(shared(body, conversation)).toEqual([])
    expect(shared(conversation, codec.export(conversation))).toEqual([])
    freeze(conversation)
    expect(shared([conversation, codec.request(conversation)], codec.request(conversation))).toEqual([])
  })

  test('is stored with no second copy of its content', () => {
    const json = JSON.stringify(codec.read(body))
    for (const content of [ASK, '1 test failed', 'ci.log', 'iVBORw0KGgo', 'Be brief.'])
      expect(json.split(content).length, content).toBe(JSON.stringify(body).split(content).length)
  })

  test.each(Object.keys(codecs))('gives a valid request in %s', (format) => {
    expect(violations(format, codecs[format].request(codec.read(body)))).toEqual([])
  })

  test('with any field added, lost or changed, is refused or else comes back as it was, and crosses to the other formats', () => {
    const property = fc.property(mutations(body), (mutant) => {
      let conversation: ReturnType<typeof codec.read>
      try {
        conversation = stored(codec.read(mutant))
      } catch (error) {
        return hasCode(error, 'bad-input')
      }
      expect(codec.export(conversation)).toStrictEqual(mutant)
      checkEvent({ seq: 0, time: 0, type: 'request/header', data: conversation.header })
      for (const message of conversation.messages) checkEvent({ seq: 0, time: 0, ...messageEvent(message) })
      fc.pre(conversation.messages.length > 0)
      for (const other of Object.values(codecs).filter((each) => each !== codec))
        expect(violations(other.name, other.request(conversation))).toEqual([])
      return true
    })
    fc.assert(property, { seed: 6, numRuns: 200 })
  })
})

test('a bare list is read as the body that holds it', () => {
  const { messages } = parsed('anthropic.json')
  expect(anthropic.export(anthropic.read(messages))).toEqual({ messages })
})

test('system messages that open a list become the system prompt, and go back to their place', () => {
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Hi' },
  ]
  expect(openaiChat.read(messages).header).toEqual({ system: 'Be brief.' })
  expect(anthropic.request(anthropic.read(messages)).system).toEqual([{ type: 'text', text: 'Be brief.' }])
  expect(openaiResponses.request(openaiResponses.read(messages)).input).toEqual(messages)
  expect(openaiResponses.request(openaiResponses.read(messages, { recorded: true })).instructions).toBe('Be brief.')
  for (const codec of Object.values(codecs))
    expect(Object.values(codec.export(codec.read(messages)))).toEqual([messages])
})

test('a Responses input that is one string stays one', () => {
  expect(openaiResponses.export(openaiResponses.read({ input: 'Hi' }))).toEqual({ input: 'Hi' })
})

test('the header takes the model, the tools and the output cap', () => {
  expect(openaiChat.read(parsed('openai-chat.json')).header).toMatchObject({
    model: 'gpt-5',
    maxOutputTokens: 500,
    system: [{ text: 'Be brief.' }, { text: 'Never commit.' }],
    tools: [{ name: 'read', description: 'Reads a file.', parameters: { type: 'object' } }, { name: 'patch' }],
  })
})

test.each([
  [[{ role: 'user', content: 'Hi' }, { role: 7 }], /^message 2: its role must be .* 7$/],
  [[{ role: 'user', content: 5 }], /^message 1: its content must be text or a list of parts, but it is 5$/],
  [[{ role: 'assistant', tool_calls: [{ id: 'a' }] }], /^message 1: tool call 1: its function.name must be text/],
  [{ prompt: 'Hi' }, /^expected a list of messages, but it is missing$/],
])('an error names the message and the cause', (given, message) => {
  expect(() => openaiChat.read(given)).toThrow(message)
})
