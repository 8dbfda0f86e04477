// Hosts that do to their arrays what real ones do, at random. Every message holds a tag of its own, and the stand-in
// summarizer lists the tags that it was shown, so whatever reaches a request can be traced to its message.
import fc from 'fast-check'
import { Context, codecs, createFoldback, textOf, verifyLog } from 'foldback'
import { Relay } from 'foldback/kit'
import { expect, it } from 'vitest'
import { assistantMessage, toolResult, userMessage } from '#core'
import { countTokens } from '#tokens'
import { prose } from '../packages/core/src/conformance/history.js'
import { violations } from './support/validate.js'

const WINDOW = 4000
const CALLS = 70
const RUNS = Number(process.env.FOLDBACK_PROPERTY_RUNS ?? 4)
const tagsIn = (value) => JSON.stringify(value).match(/tag\d+/g) ?? []

const RESPONSES = {
  'openai-chat': ([message]) => ({ choices: [{ message, finish_reason: 'stop' }] }),
  'openai-responses': (items) => ({
    status: 'completed',
    output: items.map((item) =>
      item.role ? { type: 'message', role: item.role, content: [{ type: 'output_text', text: item.content }] } : item,
    ),
  }),
  anthropic: ([{ content }]) => ({ content, stop_reason: 'end_turn' }),
}

/** One host with any number of conversations under one id. A conversation is a list of turns: what it said, and the reply. */
class Host {
  summaries = 0
  conversations = [{ turns: [] }]
  #tags = 0

  constructor(readonly codec) {}

  async start() {
    const summarize = async ({ nodes, prior = '' }) => {
      this.summaries++
      return {
        text: `Seen ${[...new Set(tagsIn([prior, nodes.map(({ message }) => textOf(message))]))].slice(-25).join(' ')}.`,
      }
    }
    const engine = { summarizer: { name: 'tags', summarize }, maxCalls: { count: 1000, perMs: 1 } }
    this.ctx = await createFoldback({ db: 'memory', engine })
    // A child context has sessions of its own in memory, as a second process on the same log would.
    this.workers = [this.ctx, new Context({ parent: this.ctx })]
    return this
  }

  #text(words) {
    return `tag${++this.#tags} ${prose(words)}`
  }

  #wire(messages) {
    return this.codec.export({ header: {}, messages })[this.codec.historyKey]
  }

  /** One call. `keeps` is how many turns the host sends, and `note` puts a reminder at the end of this call alone. */
  async call(conversation, { note = false, said = undefined } = {}) {
    const { turns, keeps = Infinity } = conversation
    const asked = turns.at(-1)?.reply.blocks.find(({ type }) => type === 'tool-call')
    const input = said ?? (asked ? toolResult(asked.id, this.#text(220)) : userMessage(this.#text(20)))
    const all = [...turns.flatMap((turn) => [turn.said, turn.reply]), input]
    const start = all.findIndex(({ role }, at) => role === 'user' && at >= all.length - 2 * keeps)
    const reminder = note ? [userMessage(this.#text(5))] : []
    const array = this.#wire([...all.slice(Math.max(0, start)), ...reminder])
    const call = { type: 'tool-call', id: `call_${this.#tags}`, name: 'look', arguments: '{}' }
    const reply = assistantMessage([{ type: 'text', text: this.#text(10) }, ...(turns.length % 4 < 3 ? [call] : [])])

    const { codec } = this
    const send = async (sent) => {
      expect(violations(codec.name, { model: 'm', max_tokens: 1, [codec.historyKey]: sent })).toEqual([])
      expect(countTokens(codec.read(sent).messages.map(textOf).join(' '))).toBeLessThan(WINDOW)
      const own = new Set(tagsIn([all, reminder]))
      expect(tagsIn(sent).filter((tag) => !own.has(tag))).toEqual([])
      expect(tagsIn(sent)).toContain(tagsIn(input)[0])
      // Until something is compacted the request is the host's own, and after that only a summary reaches further back.
      if (!/Checkpoint|offloaded/.test(JSON.stringify(sent))) expect(sent).toEqual(array)
      return RESPONSES[codec.name](this.#wire([reply]))
    }
    const worker = this.workers[(turns.length + this.conversations.indexOf(conversation)) % 2]
    const read = codec.read({ model: 'm', [codec.historyKey]: array })
    await new Relay(worker, { session: 'a', window: WINDOW }, { codec, conversation: read }).whole(send, (is) => is)
    turns.push({ said: input, reply })
  }

  /** `pick` chooses a conversation, and `back` a turn of it, counted from the end. */
  async move({ kind, pick, back }) {
    const conversation = this.conversations[pick % this.conversations.length]
    const { turns } = conversation
    const at = Math.max(0, turns.length - back)
    if (kind === 'regenerate' && turns.length > 0) return this.call(conversation, { said: turns.pop().said })
    if (kind === 'edit') turns.splice(at)
    if (kind === 'trim') conversation.keeps = 4 * back + 2
    if (kind === 'together') return Promise.all(this.conversations.map((each) => this.call(each)))
    if (kind !== 'branch' && kind !== 'other') return this.call(conversation, { note: kind === 'note' })
    this.conversations.push({ ...conversation, turns: kind === 'branch' ? turns.slice(0, at) : [] })
    return this.call(this.conversations.at(-1))
  }
}

const WEIGHTS = { append: 30, note: 14, regenerate: 4, edit: 3, trim: 1, branch: 1, other: 1, together: 1 }
const moveOf = (kinds) =>
  fc.noBias(
    fc.record({
      kind: fc.constantFrom(...kinds.flatMap((kind) => Array(WEIGHTS[kind]).fill(kind))),
      pick: fc.nat(5),
      back: fc.integer({ min: 1, max: 6 }),
    }),
  )

async function summariesOf(codec, moves) {
  const host = await new Host(codec).start()
  let calls = 0
  for (const move of moves) calls += [await host.move(move)].flat().length
  for await (const { id } of host.ctx.sessions.list()) {
    expect(await verifyLog((await host.ctx.sessions.get(id)).log)).toMatchObject({ ok: true })
  }
  await host.ctx.dispose()
  return { summaries: host.summaries, calls }
}

const plainly = (codec, calls) => summariesOf(codec, Array(calls).fill({ kind: 'append', pick: 0, back: 1 }))

it.each(Object.values(codecs))(
  'any host of $name gets valid requests that fit and hold no other branch, for at most 1.5 times the summaries',
  async (codec) => {
    const moves = fc.array(moveOf(Object.keys(WEIGHTS)), { minLength: CALLS, maxLength: CALLS })
    const property = fc.asyncProperty(moves, async (drawn) => {
      const { summaries, calls } = await summariesOf(codec, drawn)
      const plain = await plainly(codec, calls)
      expect(plain.summaries).toBeGreaterThan(2)
      expect(summaries).toBeLessThanOrEqual(1.5 * plain.summaries)
    })
    await fc.assert(property, { seed: 12, numRuns: RUNS, endOnFailure: true })
  },
)

it.each([
  ['ends every call with a note', () => ({ kind: 'note', pick: 0, back: 1 })],
  ['keeps only its last 26 turns', () => ({ kind: 'trim', pick: 0, back: 6 })],
  ['goes on with two branches in turn', (at) => ({ kind: at === 12 ? 'branch' : 'append', pick: at, back: 1 })],
])('a host that %s pays for at most 1.5 times the summaries', async (_, move) => {
  const codec = codecs['openai-chat']
  const { summaries, calls } = await summariesOf(
    codec,
    Array.from({ length: 120 }, (_, at) => move(at)),
  )
  const plain = await plainly(codec, calls)
  expect(summaries).toBeGreaterThan(2)
  expect(summaries).toBeLessThanOrEqual(1.5 * plain.summaries)
})
