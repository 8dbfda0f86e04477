import { compactMessages, createFoldback, textOf } from 'foldback'
import { Relay } from 'foldback/kit'
import { expect, it } from 'vitest'
import { turns } from './codec.js'

const step = (n) => [
  { by: 'model', text: 'Counting.', calls: [{ id: `c${n}`, name: 'count', arguments: `{"aisle":${n}}` }] },
  { by: 'tool', answers: `c${n}`, text: `Aisle ${n} holds crates of stock. `.repeat(40) },
]
const history = [{ by: 'user', text: 'Count the stock.' }, ...Array.from({ length: 30 }, (_, n) => step(n)).flat()]

it("compacts an array in an outsider's format", async () => {
  expect((await compactMessages(history, { codec: turns, window: 100_000 })).messages).toEqual(history)
  const { messages } = await compactMessages(history, { codec: turns, window: 4000 })
  expect(messages[0].text).toMatch(/^Count the stock\./)
  expect(JSON.stringify(messages)).toContain('[Checkpoint')
  expect(messages.slice(-2)).toEqual(step(29))
})

it('is all that an adapter needs beside a relay', async () => {
  const ctx = await createFoldback({ db: 'memory' })
  const call = { codec: turns, conversation: turns.read({ model: 'ours', turns: history }) }
  const server = async (sent) => ({
    by: 'model',
    text: `Saw ${sent.length < history.length ? 'less' : 'all'}.`,
    calls: [],
  })
  await new Relay(ctx, { session: 'a', window: 4000 }, call).whole(server, (response) => response)
  const originals = await (await ctx.sessions.get('a')).originals()
  expect(originals.map(textOf)).toEqual([...history.map(({ text }) => text), 'Saw less.'])
  await ctx.dispose()
})
