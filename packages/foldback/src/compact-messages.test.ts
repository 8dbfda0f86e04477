import { describe, expect, it } from 'vitest'
import { assistantMessage } from '#core'
import { codecs, openaiChat } from '#formats'
import { countTokens } from '#tokens'
import { violations } from '../../../e2e/support/validate.js'
import { history, prose } from '../../core/src/conformance/history.js'
import { compactMessages } from './compact-messages.js'

const WINDOW = 4000
const wire = ({ messages }, codec = openaiChat) => codec.history({ header: {}, messages })
const long = (steps = 30) => history().user('Never commit.').reads(steps, 100)
const stored = (value) => JSON.parse(JSON.stringify(value))

function countingLlm() {
  const llm = {
    calls: 0,
    complete: async () => ({ ...assistantMessage(`Summary ${++llm.calls}. ${prose(30)}`), stop: 'end' }),
  }
  return llm
}

describe('compactMessages', () => {
  it('returns a short history as it is', async () => {
    const messages = [{ role: 'developer', content: 'Be brief.' }, ...wire(long(2))]
    expect((await compactMessages(messages, { window: WINDOW })).messages).toEqual(messages)
  })

  it.each(Object.keys(codecs))('fits a history in %s, and keeps its system prompt', async (name) => {
    const codec = codecs[name]
    const opening = name === 'anthropic' ? [] : [{ role: 'system', content: 'Be brief.' }]
    const { messages } = await compactMessages([...opening, ...wire(long(), codec)], { window: WINDOW, codec: name })
    expect(violations(name, { model: 'm', max_tokens: 1, [codec.historyKey]: messages })).toEqual([])
    expect(messages.slice(0, opening.length)).toEqual(opening)
    expect(JSON.stringify(messages)).toContain('Never commit.')
    expect(countTokens(JSON.stringify(messages))).toBeLessThan(WINDOW)
  })

  it('rewrites its result only when it summarizes, with a state that stays small', async () => {
    const [llm, host] = [countingLlm(), long(0)]
    let last = { messages: [], state: undefined }
    let rewrites = 0
    for (let step = 0; step < 60; step++) {
      const next = await compactMessages(wire(host.reads(1, 150)), { window: WINDOW, state: last.state, llm })
      if (JSON.stringify(next.messages.slice(0, last.messages.length)) !== JSON.stringify(last.messages)) rewrites++
      last = stored(next)
    }
    expect(rewrites).toBeGreaterThan(3)
    expect(llm.calls).toBe(rewrites)
    expect(JSON.stringify(last.state).length).toBeLessThan(JSON.stringify(wire(host)).length / 5)
    expect(JSON.stringify(last.state)).not.toContain('src/file60.ts:1')
  })

  it('does not summarize again for the same array, an edited last turn, or its own result', async () => {
    const llm = countingLlm()
    const first = await compactMessages(wire(long().user('first try')), { window: WINDOW, llm })
    const { calls } = llm
    const again = async (messages) =>
      (await compactMessages(messages, { window: WINDOW, llm, state: first.state })).messages
    expect(await again(wire(long().user('first try')))).toEqual(first.messages)
    expect(await again(wire(long().user('second try')))).toEqual(
      first.messages.with(-1, { role: 'user', content: 'second try' }),
    )
    expect(await again(wire(long()))).toEqual(first.messages.slice(0, -1))
    expect(await again(first.messages)).toEqual(first.messages)
    expect(llm.calls).toBe(calls)
  })

  it.each([1, 30])('gives a call its real result once that has come, after %i steps', async (steps) => {
    const host = long(steps).calls('deploy')
    const open = await compactMessages(wire(host), { window: WINDOW })
    expect(open.messages.at(-1).content).toContain('Outcome unknown')
    const answered = wire(host.results('deployed'))
    const { messages } = await compactMessages(answered, { window: WINDOW, state: stored(open.state) })
    expect(messages).toEqual(open.messages.with(-1, answered.at(-1)))
  })

  it('starts afresh when the state is of another history', async () => {
    const { state } = await compactMessages(wire(long()), { window: WINDOW })
    const other = wire(history().user('Something else.'))
    expect((await compactMessages(other, { window: WINDOW, state })).messages).toEqual(other)
  })

  it('leaves room for the rest of the request', async () => {
    const messages = wire(long(10))
    expect((await compactMessages(messages, { window: WINDOW })).messages).toEqual(messages)
    expect((await compactMessages(messages, { window: WINDOW, request: { max_tokens: 2500 } })).messages).not.toEqual(
      messages,
    )
  })

  it('names what is wrong with its input', async () => {
    const messages = wire(long(1))
    const { state } = await compactMessages(messages, { window: WINDOW })
    await expect(compactMessages(messages, {})).rejects.toMatchObject({ code: 'unknown-model' })
    await expect(compactMessages(messages, { widow: 1 })).rejects.toThrow('widow')
    await expect(compactMessages(messages, { window: 9, codec: 'constructor' })).rejects.toThrow('one of openai-chat')
    await expect(compactMessages('hi', { window: WINDOW })).rejects.toMatchObject({ code: 'bad-input' })
    await expect(compactMessages(messages, { window: WINDOW, llm: 'gpt-5' })).rejects.toThrow('llm: expected an Llm')
    for (const bad of [{}, { ...state, snapshot: 'x' }, { ...state, shown: [] }]) {
      await expect(compactMessages(messages, { window: WINDOW, state: bad })).rejects.toThrow('the state is not one')
    }
  })
})
