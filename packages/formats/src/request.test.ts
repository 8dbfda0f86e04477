import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { assistantMessage, freeze, offload, toolResult, userMessage } from '#core'
import { violations } from '../../../e2e/support/validate.js'
import { history } from '../../core/src/conformance/history.js'
import { BODIES, PNG, parsed } from '../fixtures/samples.js'
import { anthropic, codecs, openaiChat, openaiResponses } from './public.js'

const text = (text) => ({ type: 'text', text })
const call = (id, args = '{}', name = 'read') => ({ type: 'tool-call', id, name, arguments: args })
const picture = { type: 'media', mediaType: 'image/png', data: PNG }
const sampleOf = (codec) => codec.read(parsed(`${codec.name}.json`))

function valid(codec, messages, header = {}) {
  const body = codec.request({ header, messages })
  expect(violations(codec.name, body)).toEqual([])
  return body
}

function sent(codec, { messages, header }) {
  return JSON.stringify(valid(codec, messages, header))
}

/** The conversation with all that can be offloaded offloaded, after `lengthen` has made some text worth cutting. */
function shortened({ header, messages }, lengthen, removal = {}) {
  const ends = { head: 5, tail: 5 }
  const long = JSON.parse(
    lengthen.reduce((json, word) => json.replace(word, `${word} ${'long '.repeat(60)}end`), JSON.stringify(messages)),
  )
  return {
    header,
    messages: long.map(
      (message, seq) => offload({ seq, origin: seq, message }, { text: ends, arguments: ends, ...removal }) ?? message,
    ),
  }
}

describe.each(Object.values(codecs))('a request in $name', (codec) => {
  const pool = BODIES.flatMap((name) => codecs[name.replace('.json', '')].read(parsed(name)).messages)
  const words = fc.constantFrom('', ' ', 'word', 'a\ud83d', '\0')
  const id = fc.constantFrom('a', 'a_2', 'a.b', 'a|b', '', 'x'.repeat(70))
  const args = fc.constantFrom(
    '',
    '{}',
    '{"a":"\\ud83d"}',
    '[1]',
    'null',
    '{"cut',
    'free text',
    '['.repeat(9999) + ']'.repeat(9999),
  )
  const media = fc.constantFrom(
    picture,
    { ...picture, data: '<gone>' },
    { ...picture, mediaType: 'image/jpeg' },
    { type: 'media', mediaType: 'image/png', url: 'blob:1' },
  )
  const content = fc.oneof(
    words.map(text),
    media,
    fc.constant({ type: 'opaque', format: 'other', value: { type: 'x', body: 'y' } }),
  )
  const thinking = fc.constantFrom(...pool.flatMap(({ blocks }) => blocks.filter(({ type }) => type === 'reasoning')), {
    type: 'reasoning',
    text: 'hm',
  })
  const calls = fc.array(
    fc.tuple(id, args, fc.constantFrom('read', 'fs.read', '')).map((parts) => call(...parts)),
    { maxLength: 3 },
  )
  const blocks = fc.array(content, { maxLength: 3 })
  const step = fc.oneof(
    blocks.map((content) => [userMessage(content)]),
    fc
      .tuple(fc.array(fc.oneof(content, thinking), { maxLength: 2 }), calls, blocks)
      .map(([said, made, output]) => [
        assistantMessage(
          [...said, ...made].map((block) =>
            block.native?.sent?.id ? { ...block, native: { format: 'openai-responses' } } : block,
          ),
        ),
        ...made.map(({ id }) => toolResult(id, output)),
      ]),
  )
  const steps = fc.array(step, { maxLength: 6 })

  test('is valid whatever the history holds, and in whatever order', () => {
    const disordered = steps.chain((all) => fc.shuffledSubarray(all.flat()))
    fc.assert(
      fc.property(disordered, (messages) => void valid(codec, [...messages, userMessage('Go on.')])),
      { seed: 2, numRuns: 150 },
    )
  })

  test('extends the request that the model last answered', () => {
    const property = fc.property(steps, steps, (before, after) => {
      const asked = freeze([...before.flat(), userMessage('Go on.')])
      const [first, second] = [asked, [...asked, assistantMessage('So.'), ...after.flat()]].map((messages) => {
        const body = codec.request({ header: {}, messages })
        return body.messages ?? body.input
      })
      expect(second.slice(0, first.length)).toEqual(first)
    })
    fc.assert(property, { seed: 3, numRuns: 100 })
  })

  test('is the same whether or not shorter requests were derived before it', () => {
    const disordered = steps.chain((all) => fc.shuffledSubarray(all.flat()))
    const property = fc.property(
      fc.oneof(
        disordered,
        steps.map((all) => all.flat()),
      ),
      (all) => {
        for (let length = 1; length <= all.length; length++) {
          const messages = freeze(all.slice(0, length))
          expect(codec.request({ header: {}, messages })).toEqual(
            codec.request(structuredClone({ header: {}, messages })),
          )
        }
      },
    )
    fc.assert(property, { seed: 4, numRuns: 40 })
  })

  test('keeps ids that are legal, and gives a repeated one a number', () => {
    const round = [assistantMessage([call('a')]), toolResult('a', 'ok')]
    const json = sent(codec, { messages: [userMessage('Go.'), ...round, ...round] })
    expect(json.match(/"a(?:_\d)?"/g)).toEqual(['"a"', '"a"', '"a_2"', '"a_2"'])
  })

  test('respells a tool the same way in its declaration and in its calls', () => {
    const json = sent(codec, {
      header: { tools: [{ name: 'fs.read' }, { name: 'fs/read' }] },
      messages: history().user('Go.').calls('fs.read').results().messages,
    })
    const names = json.match(/fs_read_\w+/g)
    expect([names.length, new Set(names).size]).toEqual([3, 2])
  })

  test('wraps arguments that are no JSON object', () => {
    const json = sent(codec, { messages: history().user('Go.').calls(['patch', '*** Begin']).results().messages })
    expect(json.replaceAll('\\', '')).toContain('{"input":"*** Begin"}')
  })

  test('sends a picture under the type of its bytes, and a note for one that is broken', () => {
    const json = sent(codec, {
      messages: [
        userMessage([
          { ...picture, mediaType: 'image/jpeg' },
          { ...picture, data: `${PNG.slice(0, 20)}/GONE` },
        ]),
      ],
    })
    expect(json).not.toContain('image/jpeg')
    expect(json.split(PNG)).toHaveLength(2)
    expect(json).toContain('[image/png that cannot be shown here]')
  })

  test("holds its own reasoning, and no other provider's", () => {
    for (const source of Object.values(codecs)) {
      const reasoning = source === openaiResponses ? 'Then a patch.' : 'The log will say.'
      expect(sent(codec, sampleOf(source)).includes(reasoning), source.name).toBe(source === codec)
    }
  })

  test("holds no harness's keys and no settings that are the host's to send", () => {
    for (const source of Object.values(codecs))
      expect(sent(codec, sampleOf(source))).not.toMatch(/"(?:agent|ts|index|tool_call_ids|stream|temperature|store)"/)
  })

  test('shows what an unknown block says', () => {
    expect(sent(codec, sampleOf(anthropic))).toContain('[file]\\npath: a.ts\\ncontent: let a = 1')
    expect(sent(codec, sampleOf(anthropic))).toContain('https://example.com/flaky')
    expect(sent(codec, sampleOf(openaiResponses))).toContain('flaky test')
  })

  test('is written from what offloading left, without its metadata', () => {
    const lengthen = ['ci.log', '1 test failed', 'It is flaky.', 'all green', 'npm test', 'Begin Patch', 'Looking.']
    for (const source of Object.values(codecs)) {
      for (const removal of [{}, { media: true, opaque: true }]) {
        const json = sent(codec, shortened(sampleOf(source), lengthen, removal))
        expect(json).toContain('offloaded; ref')
        expect(json).not.toMatch(/long long long|metadata|preview|cited_text/)
      }
    }
  })
})

describe('for openai-chat', () => {
  test('pictures leave the results, and follow the last of them', () => {
    const { messages } = valid(openaiChat, [
      userMessage('Go.'),
      assistantMessage([call('a'), call('b')]),
      toolResult('a', [picture]),
      toolResult('b', 'ok'),
    ])
    expect(messages.slice(2)).toMatchObject([
      { role: 'tool', content: '[image/png, shown below]' },
      { role: 'tool', content: 'ok' },
      { role: 'user', content: [{ text: expect.stringContaining('result of tool call a') }, { type: 'image_url' }] },
    ])
  })

  test('neighbours of one role are joined', () => {
    expect(valid(openaiChat, history().user('a').user('b').says('c').says('').says('d').messages).messages).toEqual([
      { role: 'user', content: [text('a'), text('b')] },
      { role: 'assistant', content: 'c\nd' },
    ])
  })

  test("the host's roles and its server's signatures go back", () => {
    const { messages } = openaiChat.request(sampleOf(openaiChat))
    expect(messages[0]).toEqual({ role: 'developer', content: 'Be brief.\n\nNever commit.' })
    expect(messages).toContainEqual({ role: 'system', content: 'Time is short.' })
    expect(JSON.stringify(messages)).toContain('"thought_signature":"c2ln"')
  })

  test.each([
    [{ model: 'gpt-5' }, 'max_completion_tokens'],
    [{ model: 'deepseek-chat' }, 'max_tokens'],
    [{ model: 'my-deployment', provider: 'azure' }, 'max_completion_tokens'],
    [openaiChat.read({ model: 'gpt-4', max_tokens: 1, messages: [] }).header, 'max_tokens'],
  ])('the output cap has the name that the server knows', (header, key) => {
    expect(valid(openaiChat, [userMessage('Hi')], { ...header, maxOutputTokens: 9 })).toEqual({
      model: header.model,
      messages: [{ role: 'user', content: 'Hi' }],
      [key]: 9,
    })
  })
})

describe('for anthropic', () => {
  const marked = (label, ttl) => ({ ...text(label), cache_control: { type: 'ephemeral', ...(ttl && { ttl }) } })
  function marksKept(system, content) {
    const { header, messages } = anthropic.read({ system, messages: [{ role: 'user', content }] })
    const body = valid(anthropic, messages, header)
    return [...body.system, ...body.messages[0].content]
      .filter((block) => block.cache_control)
      .map((block) => block.text)
  }

  test("the header's cache mark and the newest three stay", () => {
    expect(
      marksKept(
        [marked('s')],
        [...'abcde'].map((label) => marked(label)),
      ),
    ).toEqual(['s', 'c', 'd', 'e'])
  })

  test('no short-lived cache mark stands before a long-lived one', () => {
    expect(marksKept([marked('s', '1h')], [marked('a'), marked('b', '1h'), marked('c')])).toEqual(['s', 'b', 'c'])
  })

  test.each([
    [{}, 4096],
    [{ window: 16_000 }, 2000],
    [{ window: 200_000, learnedWindow: 8000 }, 1000],
    [{ outputReserve: 9000 }, 9000],
    [{ maxOutputTokens: 7, outputReserve: 9000 }, 7],
  ])('max_tokens comes from the header %j', (header, cap) => {
    expect(valid(anthropic, [userMessage('Hi')], header).max_tokens).toBe(cap)
  })

  test('a server tool that was interrupted is shown as text, and one that is only paused goes back as it is', () => {
    const search = { type: 'server_tool_use', id: 's', name: 'web_search', input: { query: 'flaky' } }
    const paused = anthropic.read([
      { role: 'user', content: 'Go.' },
      { role: 'assistant', content: [search] },
    ]).messages
    expect(valid(anthropic, paused).messages[1].content).toEqual([search])
    expect(valid(anthropic, [...paused, userMessage('Stop.')]).messages[1].content).toEqual([
      text('[server_tool_use]\nname: web_search\nquery: flaky'),
    ])
  })
})

describe('for openai-responses', () => {
  test('reasoning goes back as it came, with the ids and the phase of the items that followed it', () => {
    const [, , , reasoning] = parsed('openai-responses.json').input
    const { input } = openaiResponses.request(sampleOf(openaiResponses))
    expect(input).toContainEqual(reasoning)
    expect(input).toContainEqual(expect.objectContaining({ id: 'msg_1', phase: 'commentary' }))
    expect(input).toContainEqual(expect.objectContaining({ id: 'fc_1' }))
  })

  test('items lose their ids with their reasoning', () => {
    const messages = sampleOf(openaiResponses).messages.map((message) => ({
      ...message,
      blocks: message.blocks.filter(({ type }) => type !== 'reasoning'),
    }))
    expect(sent(openaiResponses, { messages })).not.toMatch(/fc_1|msg_1/)
  })

  test("a built-in tool's exchange keeps its shape until it is shortened, and is then a function's", () => {
    const types = (conversation) =>
      openaiResponses
        .request(conversation)
        .input.filter((item) => item.call_id === 'call_3')
        .map(({ type }) => type)
    expect(types(sampleOf(openaiResponses))).toEqual(['shell_call', 'shell_call_output'])
    for (const word of ['all green', 'npm test'])
      expect(types(shortened(sampleOf(openaiResponses), [word]))).toEqual(['function_call', 'function_call_output'])
  })
})

test('losses count what another format cannot carry, and are none for a plain history', () => {
  expect(openaiChat.losses(sampleOf(anthropic))).toEqual([
    "another provider's built-in tools left out: 1",
    'unknown blocks shown as text: 3',
    "blocks of another provider's reasoning left out: 2",
    'error flags of results left out: 1',
  ])
  expect(anthropic.losses({ header: {}, messages: history().user('Go.').reads(2, 10).messages })).toEqual([])
})
