import { expect, test } from 'vitest'
import { jsonLines } from '../../fixtures/samples.js'
import { readTranscript } from '../public.js'

const text = { type: 'text', text: 'Hi' }
const hi = { role: 'user', content: [text] }
const reply = (part) => [hi, { role: 'assistant', content: [part] }]
const read = (file, options?) =>
  readTranscript(Array.isArray(file) ? jsonLines(file) : file.length ? file : JSON.stringify(file, null, 2), options)
const droid = [
  { type: 'session_start', id: 's', cwd: '/app' },
  { type: 'message', id: 'a', timestamp: '', message: hi },
]

test.each([
  ['Gemini CLI', { sessionId: 's', projectHash: 'h', messages: [{ type: 'user', content: 'Hi' }] }],
  ['Qwen Code', [{ uuid: 'a', parentUuid: null, type: 'user', message: { role: 'user', parts: [{ text: 'Hi' }] } }]],
  ['OpenCode', { info: {}, messages: [{ info: { role: 'user' }, parts: [text] }] }],
  ['Copilot CLI', [{ type: 'session.start', data: {} }]],
  ['Copilot in VS Code', { responderUsername: 'GitHub Copilot', requests: [] }],
  ['Cursor', [{ role: 'user', message: { content: [text] } }]],
  ['Factory Droid', droid],
  ['Kimi CLI', [{ role: '_checkpoint', id: 0 }, hi]],
  ['OpenHands', [{ kind: 'SystemPromptEvent', source: 'agent' }]],
  ['api_conversation_history.json', [{ ts: 1, type: 'say', say: 'text' }]],
  ['codex exec --json', [{ type: 'thread.started', thread_id: 't' }]],
  ['ChatGPT', JSON.stringify([{ title: 'Hi', mapping: {}, current_node: 'a' }])],
  ['Claude.ai', JSON.stringify([{ uuid: 'a', chat_messages: [] }])],
  ['Open WebUI', [{ chat: { history: { messages: {} } } }]],
  ['ShareGPT', [{ conversations: [{ from: 'human', value: 'Hi' }] }]],
  ['ShareGPT', [{ from: 'human', value: 'Hi' }]],
  ['ATIF', { schema_version: 'ATIF-v1.6', steps: [] }],
  ['Gemini', { contents: [{ role: 'user', parts: [{ text: 'Hi' }] }] }],
  ['Langfuse', { trace: {}, observations: [] }],
  ['LangSmith', [{ run_type: 'llm', inputs: {} }]],
  ['OTLP', { resourceSpans: [] }],
  ['HAR', { log: { creator: {}, entries: [] } }],
  ['LangChain', [{ lc: 1, type: 'constructor', id: ['HumanMessage'], kwargs: { content: 'Hi' } }]],
  ['LangChain', { messages: [{ type: 'human', data: { content: 'Hi' } }] }],
  ['UI messages', [{ id: 'a', role: 'user', parts: [text] }]],
  ['Vercel AI SDK', reply({ type: 'tool-call', toolCallId: 'a' })],
  ["pi's messages", reply({ type: 'toolCall', id: 'a' })],
  ['Goose', [{ description: 'Hi' }, ...reply({ type: 'toolRequest', id: 'a' })]],
  ['Bedrock', reply({ toolUse: {} })],
  ['Bedrock', [{ role: 'user', content: [{ text: 'Hi' }] }]],
  ['Pydantic AI', [{ kind: 'request', parts: [{ part_kind: 'user-prompt', content: 'Hi' }] }]],
  ['Aider', '\n# aider chat started at 2026-01-01 10:00:00\n\n#### add it\n{\n  a: 4, // four\n}\n'],
  ['Markdown', '## Chat\n\nHi\n'],
  ['HTML', '<!DOCTYPE html>\n<p>Hi'],
  ['sqlite', Buffer.from('SQLite format 3\0'.padEnd(200, '\0'))],
])('a file of %s is refused by that name (%#)', async (name, file) => {
  await expect(read(file)).rejects.toMatchObject({ code: 'bad-input', message: expect.stringContaining(name) })
})

test('`from` has such a file read all the same', async () => {
  expect((await read(droid, { from: 'pi' })).entries).toHaveLength(1)
})

test.each([
  ['anthropic', reply({ type: 'tool_use', id: 'a', call_id: 'a', name: 'read', input: {} })],
  [
    'anthropic',
    [...reply({ ...text, call_id: 'a' }), { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a' }] }],
  ],
  ['openai-chat', [hi, { role: 'tool', tool_call_id: 'a', call_id: 'a', toolCallId: 'a', content: 'ok' }]],
])("a harness's own field does not make %s look like another format (%#)", async (format, file) => {
  expect((await read(file)).format).toBe(format)
})
