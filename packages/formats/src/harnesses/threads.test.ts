import { describe, expect, test } from 'vitest'
import { textOf } from '#core'
import { jsonLines } from '../../fixtures/samples.js'
import { readTranscript } from '../public.js'

async function read(records) {
  const { entries, warnings } = await readTranscript(jsonLines(records))
  const texts = entries.flatMap(({ message }) => (message ? textOf(message) : []))
  return { texts, warnings, header: Object.assign({}, ...entries.map(({ header }) => header)) }
}

/** An id that opens with `a` is a reply's. */
const said = (id: string, content: unknown = id) => ({ role: id.startsWith('a') ? 'assistant' : 'user', content })
const claudeRow = (uuid, parentUuid, message = said(uuid)) => ({ type: message.role, uuid, parentUuid, message })
const piRow = (id, parentId, message: object = said(id)) => ({ type: 'message', id, parentId, timestamp: '', message })

describe.each([
  ['Claude Code', claudeRow],
  ['pi', piRow],
])('in a file of %s', (_, row) => {
  const file = (links: string) => links.split(' ').map((link) => row(link.split('<')[0], link.split('<')[1] ?? null))

  test.each([
    'u1 a1<u1 u2<a1 a2<u1 u3<a2 a3<u1',
    'u1 a1<u1 u2<u1 a2<u1 u3<u1 a3<u1 u4<u1',
    'u1 a1<u1 a2<u1 a3<u1 u2<a3 a4<u2 a5<u2',
    'u1 a1 u2 a2 u3 a3',
  ])('replies that hang off one parent are all read: %s', async (links) => {
    const { texts, warnings } = await read(file(links))
    expect(texts).toEqual(links.split(' ').map((link) => link.slice(0, 2)))
    expect(warnings).toEqual([expect.stringContaining('read in the order of the file')])
  })

  test.each([
    ['u1 a1<u1 u2<a1 a2<u2 u3<a1 a3<u3 u4<a1 a4<u4', ['u1', 'a1', 'u4', 'a4']],
    ['u1 a1<u1 a2<u1', ['u1', 'a2']],
  ])('a rewind or a retry still leaves its branch behind: %s', async (links, texts) => {
    expect((await read(file(links))).texts).toEqual(texts)
  })
})

test('Claude Code: the note that one of two parallel results brings is kept', async () => {
  const call = (id) => ({ id: 'm', ...said('a', [{ type: 'tool_use', id, name: 'Skill', input: {} }]) })
  const result = (id) => said('u', [{ type: 'tool_result', tool_use_id: id, content: id }])
  const { texts, warnings } = await read([
    claudeRow('a1', null, call('t1')),
    claudeRow('a2', 'a1', call('t2')),
    claudeRow('r1', 'a1', result('t1')),
    { ...claudeRow('note', 'r1'), isMeta: true },
    claudeRow('r2', 'a2', result('t2')),
    claudeRow('a3', 'r2'),
  ])
  expect([texts, warnings]).toEqual([['', 't1', 't2', 'note', 'a3'], []])
})

test('Claude Code: the prompt, the tools and attachments are read where the file records what the model saw', async () => {
  const attached = (uuid, parentUuid, attachment, rendered?) => ({
    type: 'attachment',
    uuid,
    parentUuid,
    attachment,
    rendered,
  })
  const tools = [{ schema: { name: 'Read', input_schema: { type: 'object' } } }]
  expect(
    await read([
      claudeRow('u1', null),
      attached('n1', 'u1', { type: 'instructions' }, [{ content: 'Only read.' }]),
      attached('n2', 'n1', { type: 'prompt_snapshot', systemPrompt: ['One.', 'Two.'], tools }),
      attached('n3', 'n2', { type: 'hook_success' }),
      claudeRow('a1', 'n3'),
    ]),
  ).toEqual({
    texts: ['u1', 'Only read.', 'a1'],
    header: { system: 'One.\n\nTwo.', tools: [{ name: 'Read', parameters: { type: 'object' } }] },
    warnings: ['attachments left out, such as reminders and hook output: 1'],
  })
})

test('Claude Code: an attachment between a boundary and its summary outlasts the compaction', async () => {
  const { entries, warnings } = await readTranscript(
    jsonLines([
      claudeRow('u1', null),
      { type: 'system', subtype: 'compact_boundary', uuid: 'b', parentUuid: null, logicalParentUuid: 'u1' },
      { type: 'attachment', uuid: 'n', parentUuid: 'b', attachment: {}, rendered: [{ content: 'Only read.' }] },
      { ...claudeRow('summary', 'n'), isCompactSummary: true },
    ]),
  )
  expect(entries).toMatchObject([{ kind: 'message' }, { kind: 'message' }, { kind: 'compaction', through: 0 }])
  expect(warnings).toEqual([])
})

test('Codex: the base prompt is not read a second time as a message', async () => {
  const item = (text) => ({
    type: 'response_item',
    payload: { role: 'developer', content: [{ type: 'input_text', text }] },
  })
  const meta = { type: 'session_meta', payload: { base_instructions: { text: 'Be brief.' } } }
  expect(await read([meta, item('Be brief.'), item('Only read.')])).toMatchObject({
    header: { system: 'Be brief.' },
    texts: ['Only read.'],
  })
})

describe('pi', () => {
  const tool = (name) => ({ name, description: name, parameters: { type: 'object' } })
  const system = (fields) => ({ role: 'system', content: '', ...fields })
  const edit = (id, parentId, targetId, replacement) => ({ type: 'context_edit', id, parentId, targetId, replacement })

  test('system entries build the prompt and the tools, and a compaction states them anew', async () => {
    const records = [
      piRow('s1', null, system({ content: 'Base.', sections: { a: 'A', b: 'B' }, toolsAdded: [tool('x'), tool('y')] })),
      piRow('u1', 's1'),
      piRow('s2', 'u1', system({ sections: { a: null, b: 'New B' }, toolsRemoved: [{ name: 'x' }] })),
    ]
    expect(await read(records)).toEqual({
      texts: ['u1'],
      warnings: [],
      header: { system: 'Base.\n\nNew B', tools: [tool('y')] },
    })
    const compaction = {
      type: 'compaction',
      id: 'c',
      parentId: 's2',
      summary: 'S',
      systemMessage: system({ content: 'Anew.' }),
    }
    expect((await read([...records, compaction])).header.system).toBe('Anew.')
  })

  test('the last context edit on the thread removes or replaces its target', async () => {
    const { texts, warnings } = await read([
      piRow('u1', null),
      piRow('a1', 'u1'),
      piRow('u2', 'a1'),
      edit('e0', 'u2', 'u2', null),
      edit('e1', 'u2', 'u1', null),
      edit('e2', 'e1', 'u1', { content: 'Shorter.' }),
      edit('e3', 'e2', 'a1', null),
    ])
    expect(texts).toEqual(['Shorter.', 'u2'])
    expect(warnings).toEqual([
      'messages that a context edit replaced, read as edited: 1',
      'messages that a context edit removed, left out: 1',
    ])
  })
})
