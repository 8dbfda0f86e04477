// The gateway's page, while real SDKs talk through `foldback serve`.
import Anthropic from '@anthropic-ai/sdk'
import OpenAI from 'openai'
import { describe, expect, it, onTestFinished } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import { hasChromium } from '../support/browser.js'
import { foldback } from '../support/cli.js'
import { ModelServer } from '../support/model-server.js'
import { freshDb } from '../support/postgres.js'
import { startServe } from '../support/serve.js'
import { HOSTILE } from './story.js'
import { expectText, PHONE, scrollsSideways, visitor } from './visit.js'

async function served(...args: string[]) {
  const model = await ModelServer.start({
    reply: ({ lastText }) => (lastText.includes('about to leave') ? 'Pages were read.' : { calls: [['read', {}]] }),
  })
  onTestFinished(() => model.close())
  const db = await freshDb()
  return { model, db, ...(await startServe(['--upstream', model.url, '--window', '8000', '--db', db, ...args])) }
}

/** An agent on OpenAI's SDK. Each call of the result takes so many more steps. */
function agent(url: string, task: string, defaultHeaders = {}) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'dummy-key', defaultHeaders })
  const tools = [{ type: 'function', function: { name: 'read', parameters: { type: 'object' } } }]
  const messages: object[] = [{ role: 'user', content: task }]
  return async (steps: number) => {
    for (let step = 0; step < steps; step++) {
      const [{ message }] = (await client.chat.completions.create({ model: 'gpt-5', tools, messages })).choices
      const content = prose(400, `page${messages.length}`)
      messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content })
    }
  }
}

describe.skipIf(!hasChromium)("the gateway's page", () => {
  const visit = visitor()

  it('follows a session as it grows, and shows what the client sent beside what went out', async () => {
    const { url, page: link, model, log } = await served()
    const page = await visit(link)
    await expectText(page, '.sessions', 'No session yet')
    const goOn = agent(url, `Read every page. ${HOSTILE}`)
    await goOn(3)
    await page.getByRole('link', { name: HOSTILE }).click()
    await expectText(page, '.request h2', 'at step 3')
    await page.locator('.row > button', { hasText: 'Read every page' }).click()

    await goOn(27)
    await expectText(page, '.request h2', 'at step 30')
    await expectText(page, '.row pre', HOSTILE)
    await expectText(page, '.cache', /The provider read [\d,]+ of [\d,]+ tokens \(50%\)/)
    await expectText(page, '.savings', /Net of cache prices and summaries, Foldback cost \d+% less/)
    await page.getByRole('link', { name: 'Beside what the client sent' }).click()
    await expectText(
      page,
      '.request',
      /Nothing: Foldback added this\.\s+tool\s+retrieve_context.*\d+ messages.*checkpoint/s,
    )
    const [theirs, ours] = (await page.locator('.heads small').allInnerTexts()).map((text) =>
      Number(text.replace(/\D/g, '')),
    )
    expect(
      Math.abs(ours / model.requests.findLast(({ lastText }) => !lastText.includes('about to leave')).tokens - 1),
    ).toBeLessThan(0.1)
    expect(theirs).toBeGreaterThan(2 * ours)
    await page.getByRole('link', { name: 'Passes' }).click()
    await expectText(page, '.panel', /It cost \d calls? to a model \([\d,]+ tokens in/)

    // What came in pieces is what comes at once, and the address needs no token.
    const grown = await page.locator('.request').innerText()
    await page.reload()
    await expectText(page, '.request', new RegExp(`^${grown.replace(/[^\w\s]/g, '\\$&').replace(/\d+/g, '\\d+')}$`))
    const token = new URL(link).searchParams.get('token')
    expect(page.url() + log() + JSON.stringify(model.requests.map(({ headers }) => headers))).not.toContain(token)
    await expectText(await visit(page.url()), 'body', "needs the operator's token")
  })

  it("lists every caller's sessions, with forks and sub-agents under their parents, on a phone too", async () => {
    const { url, page: link, db } = await served()
    await agent(url, 'The main task.', { 'x-session-id': 'main' })(2)
    await agent(url, 'A part of it.', { 'x-session-id': 'helper', 'x-parent-session-id': 'main' })(1)
    await foldback(['fork', 'main', 'copy', '--db', db])
    const other = new Anthropic({ baseURL: url, apiKey: 'another-dummy-key', authToken: null })
    const tools = [{ name: 'read', input_schema: { type: 'object' as const } }]
    const messages = [{ role: 'user' as const, content: 'A stranger asks.' }]
    await other.messages.stream({ model: 'claude-sonnet-4-6', max_tokens: 100, tools, messages }).finalMessage()

    const page = await visit(link, PHONE)
    await expectText(page, 'tbody', /^A stranger asks.*The main task.*sub-agent\s*A part of it.*fork\s*The main task/s)
    // The fork inherited its calls, and so has no cost of its own.
    await expectText(page, 'tbody tr:last-child', /\s2\s*$/)
    expect(await scrollsSideways(page)).toBe(false)
    await page.getByRole('link', { name: 'A part of it.' }).tap()
    await page.locator('.facts').getByRole('link', { name: 'main' }).tap()
    await expectText(page, '.request', 'The main task.')
    await page.goBack()
    await expectText(page, '.request', 'A part of it.')
  })

  it('says what a shadow would have sent and saved', async () => {
    const { url, page: link } = await served('--shadow')
    await agent(url, 'Read every page.')(30)
    const page = await visit(link)
    await expectText(page, '.savings', /In the shadow.*would have cost \d+% less/)
    await page.getByRole('link', { name: 'Read every page.' }).click()
    await expectText(page, '.request h2', 'would have seen at step 30')
    await expectText(page, '.cache', /A warm cache could give.*The client's own request went out/s)
    await page.getByRole('link', { name: 'Beside what the client sent' }).click()
    await expectText(page, '.heads', 'Foldback would send')
  })

  it('stops showing a text that is redacted and a session that is erased, and says when the gateway has gone', async () => {
    const { url, page: link, db, stop } = await served()
    await agent(url, 'Log in with correct-horse-battery.', { 'x-foldback-session': 'a' })(2)
    const [list, page] = [await visit(link), await visit(link)]
    await page.getByRole('link', { name: 'correct-horse-battery' }).click()
    await expectText(page, '.request', 'correct-horse-battery')
    await foldback(['redact', '--all', '--db', db], { input: 'correct-horse-battery' })
    await expectText(page, '.request', 'Log in with [redacted]')
    await expectText(list, 'tbody', 'Log in with [redacted]')

    const tenant = new URLSearchParams(new URL(page.url()).hash.slice(1)).get('tenant')
    await foldback(['delete', 'a', '--tenant', tenant, '--db', db])
    await expectText(page, 'body', /^‹ Sessions\s+there is no session "a"/)
    await stop()
    await expectText(list, '[role=status]', 'does not answer')
  })
})
