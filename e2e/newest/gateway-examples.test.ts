import { expect, it, onTestFinished, vi } from 'vitest'
import { auditor, CODE, PAGES } from '../support/auditor.js'
import { ModelServer } from '../support/model-server.js'

it.each(['openai-agents', 'strands'])(
  'the example for %s reads 300 pages in 16,000 tokens, and retrieves a fact from the third',
  { timeout: 300_000 },
  async (name) => {
    const isSummary = ({ lastText }): boolean => lastText.includes('about to leave your context')
    await using server = await ModelServer.start({
      window: 16_000,
      reply: (request) => (isSummary(request) ? 'Pages were read.' : auditor(request)),
    })
    vi.stubEnv('OPENAI_BASE_URL', `${server.url}/v1`).stubEnv('OPENAI_API_KEY', 'test').stubEnv('FOLDBACK_DB', 'memory')
    const printed = vi.spyOn(console, 'log').mockImplementation(() => undefined)
    onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks())

    await import(`../../examples/gateway/${name}.ts`)

    expect([printed.mock.calls, server.refusals]).toEqual([
      [[expect.stringContaining('The code is seven amber owls.')]],
      [],
    ])
    const turns = server.requests.filter((request) => !isSummary(request))
    // One request for each page, the lookup and the answer.
    expect(turns).toHaveLength(PAGES + 2)
    expect(JSON.stringify(turns.at(-2).body)).not.toMatch(CODE)
  },
)
