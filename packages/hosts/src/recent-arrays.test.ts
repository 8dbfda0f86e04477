import fc from 'fast-check'
import { expect, it, onTestFinished } from 'vitest'
import { Context, MemoryLog } from '#core'
import { anthropic, openaiChat, openaiResponses } from '#formats'
import { aiSdk } from './ai/codec.js'
import { readAgain } from './recent-arrays.js'

const text = (type, words) => ({ type, text: words })
/** Items of each format, among them all whose reading depends on a neighbour. */
const ITEMS = [
  [
    aiSdk,
    [
      { role: 'system', content: 'Rules.' },
      { role: 'user', content: [text('text', 'Observation: it ran')] },
      {
        role: 'tool',
        content: [{ type: 'tool-result', toolCallId: 'a', toolName: 'read', output: { type: 'text', value: 'x' } }],
      },
      { role: 'assistant', content: [text('text', 'Action: run')] },
      { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'a', toolName: 'read', input: {} }] },
    ],
  ],
  [
    anthropic,
    [
      { role: 'system', content: 'Rules.' },
      { role: 'user', content: 'Observation: it ran' },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'x' }, text('text', 'And?')] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'y' }] },
      { role: 'assistant', content: 'Action: run' },
      { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'read', input: { b: 1, a: [2] } }] },
    ],
  ],
  [
    openaiChat,
    [
      { role: 'system', content: 'Rules.' },
      { role: 'developer', content: 'More rules.' },
      { role: 'user', content: 'Observation: it ran' },
      { role: 'tool', tool_call_id: 'a', content: 'x' },
      { role: 'assistant', content: 'Action: run' },
      { role: 'assistant', tool_calls: [{ id: 'a', type: 'function', function: { name: 'read', arguments: '{}' } }] },
    ],
  ],
  [
    openaiResponses,
    [
      { type: 'additional_tools', role: 'developer', tools: [] },
      { role: 'developer', content: 'Rules.' },
      { role: 'user', content: [text('input_text', 'Go.')] },
      { type: 'novelty', id: 'n' },
      { type: 'reasoning', id: 'r', summary: [], encrypted_content: 'e' },
      { role: 'assistant', content: 'Well.' },
      { type: 'function_call', call_id: 'a', name: 'read', arguments: '{}' },
      { type: 'function_call_output', call_id: 'a', output: 'x' },
    ],
  ],
]

async function sessions() {
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  onTestFinished(() => ctx.dispose())
  return ctx.sessions
}

it.each(ITEMS)('reading what has changed gives what reading it all does (%#)', async (codec, items) => {
  const scope = await sessions()
  const some = fc.array(fc.constantFrom(...items), { maxLength: 6 })
  const edits = fc.array(fc.tuple(fc.nat(12), fc.nat(2), some), { minLength: 2, maxLength: 8 })
  let run = 0
  const property = fc.property(edits, (steps) => {
    const [array, id] = [[], `${run++}`]
    for (const [back, removed, added] of steps) {
      array.splice(back < 8 ? array.length : Math.max(0, array.length - back), removed, ...structuredClone(added))
      const body = { model: 'm', [codec.historyKey]: array }
      const { conversation } = readAgain(scope, id, codec, body, array)
      const whole = codec.read(structuredClone(body))
      expect(conversation).toEqual(whole)
      expect(codec.history(conversation)).toEqual(codec.history(whole))
    }
  })
  fc.assert(property, { seed: 14, numRuns: 300 })
})

it('keeps the messages of unchanged items, and sees a change that was made in place', async () => {
  const scope = await sessions()
  const messages = ['One?', 'Yes.', 'Two?', 'No.', 'Three?', 'Maybe.', 'Four?'].map((words, at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content: [text('text', words)],
  }))
  const read = (within = scope) => readAgain(within, 'a', openaiChat, { messages }, messages).conversation.messages
  const first = read()
  expect(read()[2]).toBe(first[2])
  messages[2].content[0].text = 'Edited?'
  expect(read()[2].blocks[0].text).toBe('Edited?')
  expect(first[2].blocks[0].text).toBe('Two?')
  expect(read(await sessions())[0]).not.toBe(first[0])
})
