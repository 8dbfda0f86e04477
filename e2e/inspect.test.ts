import { pathToFileURL } from 'node:url'
import type { Browser } from 'playwright-core'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { hasChromium, launchChromium } from './support/browser.js'
import { foldback } from './support/cli.js'
import { freshDb, freshFolder } from './support/postgres.js'

const HOSTILE = '</script><script>window.ran = 1</script><img src=x onerror="window.ran = 2"><!--'

describe.skipIf(!hasChromium)('the page of foldback inspect', () => {
  const out = `${freshFolder()}.html`
  let browser: Browser

  beforeAll(async () => {
    const db = await freshDb()
    const ctx = await createFoldback({ db, engine: { thresholdTokens: 6000 } })
    const session = await ctx.sessions.open(HOSTILE, { window: 10_000, system: HOSTILE, model: 'gpt-5' })
    const { messages } = history()
      .user('Find the leak.')
      .calls(['bash', { command: 'env' }])
      .results(`${prose(200)}\nthe password is swordfish\n${HOSTILE}`)
      .reads(30, 200)
      .calls(HOSTILE)
      .results(`${prose(6000)}\nneedle in the middle\n${prose(6000)}`)
      .says('Found it.')
    for (const message of messages) {
      if (message.role !== 'assistant') await session.append(message)
      else await session.appendReply(message, (await session.prepare(openaiChat)).basis)
    }
    await ctx.dispose()
    expect(await foldback(['inspect', HOSTILE, '--out', out, '--db', db])).toMatchObject({ code: 0 })
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())

  async function opened(options = {}) {
    const page = await browser.newPage(options)
    const trouble = []
    page.on('pageerror', (error) => trouble.push(error.message))
    page.on('console', (message) => trouble.push(message.text()))
    page.on('request', (request) => request.isNavigationRequest() || trouble.push(request.url()))
    onTestFinished(async () => {
      expect([trouble, await page.evaluate('window.ran')]).toEqual([[], undefined])
      await page.close()
    })
    await page.goto(pathToFileURL(out).href)
    return page
  }

  it('draws each kind against the limits, and lists each compaction', async () => {
    const page = await opened()
    expect(await page.locator('svg [class^=kind-]').count()).toBe(6)
    expect(await page.locator('.legend').innerText()).toMatch(/checkpoints [1-9].*\nthreshold 6,000\nwindow 10,000/)
    expect(await page.locator('.passes li').first().innerText()).toMatch(
      /pressure, committed\n[\d,]+ saved\nsummarized .*\nCost: no model call, [\d,]+ tokens/,
    )
  })

  it('says when a text left the surface, and leads to the last step that showed it, by keyboard alone', async () => {
    const page = await opened()
    await page.keyboard.press('/')
    await page.keyboard.type('SWORDFISH')
    const [, last, next] = /In view from step 2 to step (\d+)\. Left the surface before step (\d+) \(pressure/.exec(
      await page.locator('.search li').innerText(),
    )
    expect(await page.locator('.passes button').first().innerText()).toBe(`Before step ${next}`)
    for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key)
    expect(await page.locator('.surface h2').innerText()).toContain(`saw at step ${last} `)
    expect(await page.locator('.surface pre').innerText()).toContain(`swordfish\n${HOSTILE}`)
  })

  it('moves between steps with the arrow keys', async () => {
    const page = await opened()
    for (const key of ['Tab', 'Home', 'ArrowRight']) await page.keyboard.press(key)
    expect(await page.locator('.surface h2').innerText()).toMatch(/at step 2 .* in 3 messages/)
  })

  it('opens a placeholder to its original, and a checkpoint to what is behind it', async () => {
    const page = await opened()
    await page.locator('.surface summary', { hasText: 'shortened' }).last().click()
    expect(await page.locator('.surface pre').innerText()).not.toContain('needle')
    await page.getByText('The original').click()
    expect(await page.locator('.more pre').innerText()).toContain('needle in the middle')
    await page.locator('.surface .checkpoint').click()
    await page.getByText('messages behind it').click()
    await page.locator('.more .message').first().waitFor()
  })

  it('shows markup from the session as text, in light and in dark', async () => {
    const [light, dark] = [await opened({ colorScheme: 'light' }), await opened({ colorScheme: 'dark' })]
    expect(await light.locator('h1').innerText()).toBe(HOSTILE)
    expect(await light.locator('img').count()).toBe(0)
    const background = 'getComputedStyle(document.body).backgroundColor'
    expect([await light.evaluate(background), await dark.evaluate(background)]).toEqual([
      'rgb(246, 247, 249)',
      'rgb(16, 19, 24)',
    ])
  })
})
