import { Agent, OpenAIProvider, Runner, setTraceProcessors, setTracingDisabled, tool } from '@openai/agents'
import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { prose } from '../../packages/core/src/conformance/history.js'
import { declaredIn, hostRig } from '../support/host-rig.js'
import { typesOf } from '../support/workers.js'

// The Agents SDK would send its traces to OpenAI.
setTracingDisabled(true)
setTraceProcessors([])

const PAGES = 20
/** In plain words, since a pass keeps the lines that hold an id. */
const CODE = 'seven amber owls'
const readPage = tool({
  name: 'read_page',
  description: 'Reads one page.',
  parameters: z.object({ page: z.number() }),
  execute: ({ page }) => [prose(200), page === 3 ? `The code is now ${CODE}.` : '', prose(200)].join('\n'),
})

/** A model that reads every page, and then looks the code up if its request offers or mentions a way to. */
function auditor({ body, lastText }, turn) {
  if (turn < PAGES) return { calls: [['read_page', { page: turn + 1 }]] }
  if (lastText.includes(CODE)) return `It is ${CODE}.`
  const canRetrieve = turn === PAGES && JSON.stringify(body).includes('retrieve_context')
  return canRetrieve ? { calls: [['retrieve_context', { pattern: 'code is now' }]] } : 'I cannot tell.'
}

describe.each([
  ['Responses', false],
  ['Responses', true],
  ['Chat Completions', false],
  ['Chat Completions', true],
])('the OpenAI Agents SDK on %s (streaming: %s)', (api, stream) => {
  async function audit(toolsOf) {
    const { ctx, server, connection } = await hostRig({ window: 6000, reply: auditor })
    const client = withFoldback(ctx, { session: 'a', client: new OpenAI(connection), window: 6000 })
    const modelProvider = new OpenAIProvider({ openAIClient: client, useResponses: api === 'Responses' })
    const agent = new Agent({ name: 'Auditor', model: 'gpt-5', tools: [readPage, ...toolsOf(client)] })
    const runner = new Runner({ modelProvider, tracingDisabled: true })
    const result = await runner.run(agent, 'Read the logbook, and tell me the code.', { stream, maxTurns: PAGES + 2 })
    await result.completed
    const types = await typesOf(await ctx.sessions.get('a'))
    expect([server.refusals, types.includes('surface/revert')]).toEqual([[], false])
    expect(JSON.stringify(server.requests[PAGES].body)).not.toContain(CODE)
    return [result.finalOutput, declaredIn(server.requests[PAGES])]
  }

  it('retrieves what has left the request, if the agent has our tools', async () => {
    const outcome = await audit((client) => client.foldback.agentTools().map((each) => tool(each)))
    expect(outcome).toEqual([`It is ${CODE}.`, ['read_page', 'retrieve_context']])
  })

  it('runs to its end without them, since the model is not told of them', async () => {
    expect(await audit(() => [])).toEqual(['I cannot tell.', ['read_page']])
  })
})
