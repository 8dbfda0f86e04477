import { AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage } from '@langchain/core/messages'
import { expect, test } from 'vitest'
import { langChain } from './codec.js'

const fromLog = (messages) => langChain.request(JSON.parse(JSON.stringify(langChain.read(messages)))).messages
const thinking = (signature) => ({ type: 'thinking', thinking: 'Hm.', signature })
const use = (id) => ({ type: 'tool_use', id, name: 'read', input: { path: id } })

test('thinking between two calls keeps its place, and a reply its output', () => {
  const fields = {
    content: [thinking('s1'), use('a'), thinking('s2'), use('b')],
    tool_calls: ['a', 'b'].map((id) => ({ type: 'tool_call', id, name: 'read', args: { path: id } })),
    response_metadata: { output: [{ type: 'reasoning', id: 'rs_1' }] },
  }
  const results = ['a', 'b'].map((tool_call_id) => new ToolMessage({ content: 'ok', tool_call_id }))
  expect(fromLog([new HumanMessage('Go.'), new AIMessage(fields), ...results])[1]).toMatchObject(fields)
})

test.each([
  { type: 'image_url', image_url: 'data:image/png;base64,AQID' },
  { type: 'image_url', image_url: { url: 'https://example.com/a.png', detail: 'low' } },
  { type: 'image', mimeType: 'image/png', data: 'AQID' },
  { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AQID' } },
])('a picture is read as one, and goes back in its own spelling: %j', (part) => {
  const message = new HumanMessage({ content: [part] })
  expect(langChain.read([message]).messages[0].blocks[0].type).toBe('media')
  expect(fromLog([message])[0].content).toEqual([part])
})

test('instructions inside the history keep their role', () => {
  const given = [new HumanMessage('Go.'), new SystemMessage('Be brief.'), new ChatMessage('Be kind.', 'developer')]
  expect(langChain.read(given).messages.map(({ native }) => native.sent?.role)).toEqual([
    undefined,
    'system',
    'developer',
  ])
  expect(fromLog(given).map(({ type, role }) => role ?? type)).toEqual(['human', 'system', 'developer'])
})
