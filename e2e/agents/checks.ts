import { isDeepStrictEqual } from 'node:util'
import { expect } from 'vitest'
import type { ReceivedRequest } from '../support/model-server.js'
import { textsIn } from '../support/request-text.js'
import type { Client } from './clients.js'
import { FACT, historyOf, placeOf, RETRIEVE, RULE, toolsOf } from './story.js'

/** What a provider's cache goes by: a mark's place, and a string for a list of one text, make no difference to it. */
function asCached(key: string, value: unknown): unknown {
  if (key === 'cache_control') return undefined
  return key === 'content' && typeof value === 'string' ? [{ type: 'text', text: value }] : value
}

function extend(next: ReceivedRequest, last: ReceivedRequest): boolean {
  const [before, after] = [last, next].map((request) =>
    historyOf(request).map((item) => JSON.parse(JSON.stringify(item, asCached))),
  )
  return isDeepStrictEqual(after.slice(0, before.length), before)
}

/** What must hold of the whole story, by the model's requests and the logs' types of events. The model has refused none. */
export function expectStoryHeld(client: Client, requests: readonly ReceivedRequest[], logs: string[][]): void {
  const of = (...jobs: string[]) => requests.filter((request) => jobs.includes(placeOf(request).job))
  const [turns, helpers] = [of('first', 'second'), of('helper')]
  const holds = (text: string) => (request: ReceivedRequest) =>
    textsIn(request.body).some((each) => each.includes(text))

  expect([...turns, ...helpers].filter((request) => !holds(RULE)(request)).map(placeOf), 'lack the rule').toEqual([])
  const tools = toolsOf(turns[0])
  expect(tools).toEqual(expect.arrayContaining([client.read('')[0], RETRIEVE]))
  for (const turn of turns) expect(toolsOf(turn)).toEqual(expect.arrayContaining(tools))
  expect(of('title').flatMap(toolsOf), "a title's tools").toEqual([])
  expect(helpers.length, "the sub-agent's requests").toBeGreaterThanOrEqual(client.delegate ? 4 : 0)

  // One session holds both jobs. A pass is the only reason for a request not to extend the last.
  const [main = []] = logs
  const count = (type: string): number => main.filter((each) => each === type).length
  const steps = new Set(turns.map((turn) => placeOf(turn).step))
  expect(count('assistant/message')).toBeGreaterThanOrEqual(steps.size)
  const breaks = turns.filter((turn, index) => index > 0 && !extend(turn, turns[index - 1])).map(placeOf)
  expect(breaks.length).toBeGreaterThanOrEqual(3)
  expect(breaks.length, JSON.stringify(breaks)).toBeLessThanOrEqual(count('compaction/end'))

  // Codex throws a reply away if a sub-agent's message comes during it, and asks again. Nothing else needs a rewind.
  const thrownAway = turns.filter((turn) => {
    const [before, last] = historyOf(turn).slice(-2)
    return last?.type === 'agent_message' && before.type !== 'custom_tool_call_output'
  })
  expect(logs.flat().filter((type) => type === 'surface/revert').length).toBeLessThanOrEqual(thrownAway.length)

  expect(turns.slice(-2).map(holds(FACT)), 'the fact has left, and is retrieved').toEqual([false, true])
}
