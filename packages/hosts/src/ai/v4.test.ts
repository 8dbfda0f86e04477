import { createFoldback } from 'foldback'
import { describe, expect, it, onTestFinished } from 'vitest'
import { aiSdk } from './codec.js'
import { promptFor } from './v4.js'

const url = new URL('https://example.com/a.png')
const file = (data, mediaType = 'image/png', rest = {}) => ({ type: 'file', data, mediaType, ...rest })
const bytes = { type: 'data', data: 'AQID' }
const promptWith = (inMessage, inResult, inReply = []) => [
  { role: 'user', content: inMessage },
  { role: 'assistant', content: [...inReply, { type: 'tool-call', toolCallId: 'c', toolName: 'look', input: {} }] },
  {
    role: 'tool',
    content: [{ type: 'tool-result', toolCallId: 'c', toolName: 'look', output: { type: 'content', value: inResult } }],
  },
]
const files = [
  file(bytes, 'image', { filename: 'a.png', providerOptions: { acme: { detail: 'low' } } }),
  file({ type: 'url', url, originalUrl: 'https://EXAMPLE.com/a.png' }),
  file({ type: 'reference', reference: { acme: 'f1' } }, 'application/pdf'),
  file({ type: 'text', text: 'a,b' }, 'text/csv'),
]
const said = [
  { type: 'custom', kind: 'acme.mark' },
  { ...file(bytes), type: 'reasoning-file' },
]
const prompt = promptWith(files, files, said)

describe('a prompt of version 4', () => {
  it('comes back from the log as it was', () => {
    const stored = JSON.parse(JSON.stringify(aiSdk.read(prompt)))
    expect(aiSdk.request(stored).prompt).toEqual(prompt)
    expect(aiSdk.export(stored).prompt).toEqual(prompt)
  })

  it('has its pictures read as pictures, whether bytes, base64 or an address', () => {
    const content = [file({ type: 'data', data: Uint8Array.of(1, 2, 3) }), ...files]
    expect(aiSdk.read([{ role: 'user', content }]).messages.flatMap(({ blocks }) => blocks)).toMatchObject([
      { type: 'media', mediaType: 'image/png', data: 'AQID' },
      { type: 'media', mediaType: 'image/*', data: 'AQID' },
      { type: 'media', mediaType: 'image/png', url: url.href },
      { type: 'opaque' },
      { type: 'opaque' },
    ])
  })
})

describe('the files of a prompt', () => {
  const both = [file(bytes), file({ type: 'url', url })]
  const v4 = promptWith(both, both)
  const v3 = promptWith(
    [file('AQID'), file(url)],
    [
      { type: 'image-data', data: 'AQID', mediaType: 'image/png' },
      { type: 'image-url', url: url.href, mediaType: 'image/png' },
    ],
  )

  it('are converted from either version to the other', () => {
    expect(promptFor('v4', v3)).toEqual(v4)
    expect(promptFor('v3', v4)).toEqual(v3)
  })

  it('are the same to a session in either version, so that it outlives an upgrade', async () => {
    const ctx = await createFoldback({ db: 'memory' })
    onTestFinished(() => ctx.dispose())
    const session = await ctx.sessions.open('a')
    const { head } = await session.sync(aiSdk.read(v3).messages)
    expect([head > 0, (await session.sync(aiSdk.read(v4).messages)).head]).toEqual([true, head])
  })

  it("stay the host's own objects if they are of the version already", () => {
    expect(promptFor('v4', prompt).map((message) => prompt.indexOf(message))).toEqual([0, 1, 2])
    expect(promptFor('v3', v3).map((message) => v3.indexOf(message))).toEqual([0, 1, 2])
  })
})

it('a reply of version 4 keeps its new parts, whole and streamed', () => {
  const finish = { finishReason: { unified: 'stop' } }
  const content = said.map((part) => ({ ...part, providerMetadata: { acme: { id: 1 } } }))
  const echoed = said.map((part) => ({ ...part, providerOptions: { acme: { id: 1 } } }))
  const { blocks } = aiSdk.read([{ role: 'assistant', content: echoed }]).messages[0]
  expect(blocks.map(({ type }) => type)).toEqual(['opaque', 'media'])
  expect(aiSdk.reply({ content, ...finish }).blocks).toEqual(blocks)
  expect(aiSdk.streamedReply([{ type: 'ping' }, ...content, { type: 'finish', ...finish }]).blocks).toEqual(blocks)
})
