// The limits on size and nesting are the same at every door, and what a log already holds is exempt from them.
import { describe, expect, it, onTestFinished } from 'vitest'
import { assistantMessage, LIMITS, LimitError, messageEvent, toolResult, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { anthropic, readTranscript } from '#formats'

const nested = (levels: number): string => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`
const deepBlock = (levels: number) =>
  userMessage([{ type: 'opaque', format: 'anthropic', value: { type: 'odd', ...JSON.parse(nested(levels)) } }])
const tooLong = userMessage('a'.repeat(LIMITS.messageBytes + 1))
const REPLY = { role: 'assistant', content: [{ type: 'text', text: 'Done.' }], stop_reason: 'end_turn' }

async function opened() {
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => ctx.dispose())
  return { ctx, session: await ctx.sessions.open('a', { model: 'claude-opus-4-7', window: 8000 }) }
}

describe.each([
  ['too long', tooLong, 'over the limit of 64 MiB'],
  ['too deep', deepBlock(5000), 'nested over the limit of 200 levels'],
])('a message that is %s', (_, message, cause) => {
  it('is refused by append, sync and import alike, and nothing is stored', async () => {
    const { session } = await opened()
    const { head } = session.state
    const transcript = { format: 'anthropic', entries: [{ kind: 'message', message }], warnings: [] }
    for (const door of [
      () => session.append(message),
      () => session.sync([message]),
      () => session.import(transcript),
    ]) {
      const error = await door().catch((thrown) => thrown)
      expect(error).toBeInstanceOf(LimitError)
      expect(error.message).toContain(cause)
    }
    expect(session.state.head).toBe(head)
  })
})

it('a body that is too deep to read is refused by the same words', () => {
  const content = [{ type: 'tool_use', id: 'a', name: 'run', input: JSON.parse(nested(50_000)) }]
  expect(() => anthropic.read([{ role: 'assistant', content }])).toThrow('nested over the limit of 200 levels')
})

it('arguments that are nested 5,000 deep are free text, and the session goes on', async () => {
  const { ctx, session } = await opened()
  const call = assistantMessage([{ type: 'tool-call', id: 'a', name: 'run', arguments: nested(5000) }])
  await session.append([userMessage('Run it.'), call, toolResult('a', 'ok')])
  await session.step(anthropic, (body) => JSON.stringify(body) && REPLY)
  await ctx.compaction.compactNow(session)
  expect(await session.originals()).toContainEqual(call)
})

it.each([
  ['long', tooLong],
  ['deep', deepBlock(2000)],
])('a %s message that an earlier release stored can be counted, moved, and moved again', async (_, message) => {
  const { ctx, session } = await opened()
  await session.transact(() => [messageEvent(message)])
  expect(ctx.tokenMeter.measure(session.state)).toBeGreaterThan(2000)
  const events = await session.log.get([0, 1])
  const exported = await readTranscript(events.map((event) => `${JSON.stringify(event)}\n`).join(''))
  const copy = await ctx.sessions.open('copy')
  expect(await copy.import(exported)).toMatchObject({ added: 2 })
  expect(await copy.import(exported)).toMatchObject({ added: 0 })
  await copy.step(anthropic, (body) => JSON.stringify(body) && REPLY)
})
