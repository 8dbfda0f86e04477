import fc from 'fast-check'
import { expect, it } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import { FORMATS, gatewayRig, isSummary } from '../support/gateway-rig.js'

const CALLERS = ['ann', 'bob', 'cyd']
const IDS = ['a', 'a/a', '../a']
const id = fc.constantFrom(...IDS)
/** Every way in which a request names a session, a parent, or an earlier conversation. */
const naming = fc.oneof(
  fc.constant({}),
  fc.record({ 'x-foldback-session': id }),
  fc.record({ 'x-session-id': id, 'x-parent-session-id': id }),
  fc.record({ 'thread-id': id, 'x-codex-window-id': fc.constant('a:1') }),
  fc.record({ 'x-claude-code-session-id': id, 'x-claude-code-agent-id': id }),
  fc.record({ 'x-claude-code-session-id': id, 'x-claude-code-context-compacted': fc.constant('true') }),
)
const moves = fc.array(fc.record({ caller: fc.constantFrom(...CALLERS), naming, fresh: fc.nat(7) }), {
  minLength: 30,
  maxLength: 30,
})

const callerOf = ({ headers }) => /key-(\w+)/.exec(headers.authorization ?? headers['x-api-key'])[1]
const ownersIn = (value) => [
  ...new Set([...JSON.stringify(value).matchAll(/private(\w{3})/g)].map(([, owner]) => owner)),
]

it.each(FORMATS.map((format, seed) => [format, seed]))(
  "no call with one credential gives another's data (%s, seed %i)",
  async (format, seed) => {
    const refs = ['1-00000']
    const retrievals = []
    function reply(request) {
      const text = JSON.stringify(request.body)
      refs.push(...(text.match(/(?<=ref )\d+-\w{5}/g) ?? []))
      if (isSummary(request)) return `Notes of private${callerOf(request)}.`
      if (!request.lastText.includes('Recall.')) return retrievals.push(request.lastText) && 'Done.'
      // It asks for the newest ref that anybody has been given, for the others' words, and for its own.
      const others = CALLERS.filter((caller) => caller !== callerOf(request))
      return {
        calls: [
          ['retrieve_context', { ref: refs.at(-1) }],
          ['retrieve_context', { pattern: `privat.(${others.join('|')})` }],
          ['retrieve_context', { pattern: 'privat.' }],
        ],
      }
    }
    const { server, agent } = await gatewayRig({ reply }, { tenant: undefined, window: 5000 })
    // All open with the same exchanges, so that only their credentials tell them apart.
    const opening = (words = 'Hello.') => [
      { role: 'user', content: words },
      { role: 'assistant', content: `${words} to you.` },
    ]
    const histories = Object.fromEntries(CALLERS.map((caller) => [caller, opening()]))
    for (const { caller, naming, fresh } of fc.sample(moves, { seed, numRuns: 1 })[0]) {
      if (fresh < 2) histories[caller] = opening(['Hello.', 'Good day.'][fresh])
      const client = agent(format, fresh % 2 === 0, { apiKey: `key-${caller}`, defaultHeaders: naming })
      client.history = histories[caller]
      await client.say(`${prose(700, `private${caller}`)}\nRecall.`).step()
    }
    for (const request of server.requests) expect(ownersIn(request.body)).toEqual([callerOf(request)])
    expect(server.requests.some(isSummary)).toBe(true)
    expect(retrievals.some((found) => ownersIn(found).length > 0 || found.includes('[More'))).toBe(true)
  },
)
