import { pathToFileURL } from 'node:url'
import { beforeAll, describe, expect, it } from 'vitest'
import { createFoldback } from '#foldback'
import { history, prose } from '../../packages/core/src/conformance/history.js'
import { hasChromium } from '../support/browser.js'
import { foldback } from '../support/cli.js'
import { freshDb, freshFolder } from '../support/postgres.js'
import { ENGINE, HOSTILE, play, story } from './story.js'
import { DESKTOP, expectText, isInSight, PHONE, scrollsSideways, visitor } from './visit.js'

describe.skipIf(!hasChromium)('the file of foldback inspect', () => {
  const visit = visitor()
  const files: Record<string, { url: string; told: object }> = {}
  const opened = (fragment = '', options = DESKTOP, id = HOSTILE) => visit(files[id].url + fragment, options)

  beforeAll(async () => {
    const db = await freshDb()
    const ctx = await createFoldback({ db, engine: ENGINE })
    await story(ctx)
    await (await ctx.sessions.open('long')).append(history().user('Read.').reads(608, 12).messages)
    await ctx.sessions.open('empty')
    const undone = await ctx.sessions.open('undone', { window: 10_000 })
    await play(undone, history().user('Go.').reads(12, 200))
    await ctx.compaction.compactNow(undone)
    await undone.undo()
    await undone.append(history().user(`${prose(20_000)} far down ${prose(20_000)}`).messages)
    await ctx.dispose()
    for (const id of [HOSTILE, 'long', 'empty', 'undone']) {
      const out = `${freshFolder()}.html`
      const { stdout } = await foldback(['inspect', id, '--out', out, '--db', db, '--json'])
      files[id] = { url: pathToFileURL(out).href, told: JSON.parse(stdout) }
    }
  })

  it('gives each view an address, which a link, a reload and Back all restore', async () => {
    const page = await opened('#step=6')
    await expectText(page, '.request h2', 'at step 6')
    await page.locator('.share', { hasText: 'bash' }).click()
    await page.locator('.request .row > button', { hasText: 'result' }).click()
    await page.getByRole('link', { name: 'Passes' }).click()
    const seen = await page.locator('main').innerText()
    expect(seen).toMatch(/It ran because.*Only bash: 2 rows.*swordfish/s)
    await expectText(await visit(page.url()), 'main', seen)
    await page.reload()
    await expectText(page, 'main', seen)
    await page.goBack()
    await expectText(page, 'main', /What fills the window.*Only bash/s)
    await page.goBack()
    await expect.poll(() => page.locator('.filter').count()).toBe(0)
  })

  it('shows what fills the window by tool, and leads to the largest item', async () => {
    const page = await opened('#step=6')
    await expectText(page, '.share', /^read 4 calls\s+[\d,]+\s+\d+%$/)
    await expectText(page, '.legend', /threshold 6,000\nwindow 10,000/)
    await page.locator('.largest a').first().click()
    await expectText(page, '.row.at', /^result\s+bash.*swordfish/s)
  })

  it('tells each pass, and leads from a missed cache to it', async () => {
    const page = await opened('#step=1')
    await page.keyboard.press(']')
    await expectText(
      page,
      '.change.at',
      /It ran because the request had grown.*It saved.*The chart drops.*It cost.*live-request/s,
    )
    await page.getByRole('link', { name: 'This step' }).click()
    await expectText(page, '.cache', /A warm cache could give.*The history was rewritten/s)
    await page.locator('.cache a').click()
    await page.locator('.change.at').getByText('live-request').click()
    await expectText(page, '.change.at .inside', 'Find the leak')
  })

  it.each([
    ['a desktop', DESKTOP],
    ['a phone', PHONE],
  ])('on %s, says when a text left, and opens and marks it at the last step that had it', async (_, screen) => {
    const page = await opened('', screen)
    await page.getByRole('searchbox').fill('word is  SWORDFISH ')
    await expectText(
      page,
      '.hit',
      /In view from step 2 to step \d+\. It left before step \d+, because the request had grown/,
    )
    const [, last] = /to step (\d+)/.exec(await page.locator('.hit').innerText())
    await page.locator('.snippet').click()
    await expectText(page, '.row.at mark', /^word is\s+swordfish$/)
    await expectText(page, '.request h2', `at step ${last}`)
    expect([await isInSight(page, '.row.at mark'), await scrollsSideways(page)]).toEqual([true, false])
    await page.getByRole('button', { name: 'Previous step' }).click()
    await expectText(page, '.request h2', `at step ${Number(last) - 1}`)
    await expectText(page, '.row mark', 'swordfish')
    await page.locator('.hit p a').last().click()
    await expect.poll(() => isInSight(page, '.change.at h3 a')).toBe(true)
  })

  it.each([
    [
      'a text that was cut on arrival',
      'needle in',
      /No request held it\. It left before step 33, because a new result was over/,
    ],
    ['the system prompt', 'lighthouse', /In view since step 1/],
    ["a tool's definition", 'sandbox', /In view since step 1/],
    ['a picture', 'image/png', /In view/],
  ])('opens and marks %s', async (_, query, told) => {
    const page = await opened()
    await page.getByRole('searchbox').fill(query)
    await expectText(page, '.hit', told)
    await page.keyboard.press('Enter')
    await expectText(page, '.row.at mark', query)
    expect(await isInSight(page, '.row.at mark')).toBe(true)
  })

  it('marks a hit deep in a long text, of which it draws only a part', async () => {
    const page = await opened('#q=far+down', DESKTOP, 'undone')
    await page.locator('.snippet').click()
    await expect.poll(() => isInSight(page, '.row.at mark')).toBe(true)
    await expectText(page, '.row.at .gap', /^Show all [\d,]+ characters/)
  })

  it('lists 608 hits from the newest, and reaches every one', async () => {
    const page = await opened('#q=.ts:1+the+build', DESKTOP, 'long')
    await expectText(page, '.hit', 'file608.ts')
    await expectText(page, '.choices', '608 hits')
    while ((await page.locator('.panel .gap').count()) > 0) await page.locator('.panel .gap').click()
    expect(await page.locator('.hit').count()).toBe(608)
    await page.locator('.snippet', { hasText: 'file300.ts' }).click()
    await expectText(page, '.row.at pre', 'file300.ts')
    for (let hit = 299; hit > 289; hit--) {
      await page.keyboard.press('n')
      await expectText(page, '.row.at pre', `file${hit}.ts`)
    }
    expect(await isInSight(page, '.hit.at mark')).toBe(true)
  })

  it('keeps a row open and in focus from step to step, and reaches the checkpoint with one key', async () => {
    const page = await opened('#step=2')
    for (const key of ['j', 'ArrowDown', 'j', 'j', 'Enter', 'ArrowRight', 'ArrowRight']) await page.keyboard.press(key)
    await expectText(page, '.request h2', 'at step 4')
    await expectText(page, '.row:focus-within pre', 'swordfish')
    for (const key of [']', 'c']) await page.keyboard.press(key)
    await expectText(page, '.row.at:focus-within', /^checkpoint/)
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key)
    await expectText(page, '.row.at .inside', 'bash')
    await page.keyboard.press('/')
    await page.keyboard.type('jc[')
    expect(await page.getByRole('searchbox').inputValue()).toBe('jc[')
  })

  it('makes a list of any length one stop for Tab', async () => {
    const page = await opened('', DESKTOP, 'long')
    await page.locator('.row').first().waitFor()
    expect(await page.locator('.request .row > button[tabindex="0"]').count()).toBe(1)
  })

  it('gives a phone a chart that can be read and tapped, and no view that is too wide', async () => {
    const page = await opened('', PHONE)
    const { height, width } = await page.locator('.area').first().boundingBox()
    expect([height > 80, width > 280, await page.locator('.area').count()]).toEqual([true, true, 6])
    await page.locator('svg').tap({ position: { x: 46, y: 100 } })
    await expectText(page, '.request h2', /at step 1$/)
    await page.getByRole('spinbutton').fill('12')
    await page.locator('.share', { hasText: 'read' }).tap()
    await expectText(page, '.request', /at step 12.*Only read/s)
    expect(await isInSight(page, '.request .row')).toBe(true)
    for (const view of ['#view=client', '#panel=passes', '#open=tools&open=system&q=script'])
      expect(await scrollsSideways(await opened(view, PHONE))).toBe(false)
  })

  it('counts an undone pass as no compaction, and as no saving', async () => {
    expect(files.undone.told).toMatchObject({ session: 'undone', steps: 12, compactions: 0 })
    const page = await opened('#panel=passes', DESKTOP, 'undone')
    await expectText(page, '.panel', /^Undo before.*added.*Summary before the next request\s+undone/s)
    expect(await page.locator('.panel').innerText()).not.toContain('saved')
  })

  it('shows an empty session, and a view for any address', async () => {
    await expectText(await opened('', DESKTOP, 'empty'), '.request', /will see next.*0 messages/s)
    const wild = '#step=99999&only=constructor&at=__proto__&pass=x&panel=none&zoom=near&hits=%&q=%5C(%5B'
    await expectText(await opened(wild), '.request', /will see next.*Only constructor: 0 rows/s)
  })

  it('shows markup from the session and the address as text, in light and in dark', async () => {
    const fragment = `#${new URLSearchParams({ q: HOSTILE, at: 'system', step: '3', open: 'tools' })}`
    const [light, dark] = await Promise.all(
      (['light', 'dark'] as const).map((colorScheme) => visit(files[HOSTILE].url + fragment, { colorScheme })),
    )
    await expectText(light, '.row.at mark', HOSTILE)
    expect([await light.locator('h1').innerText(), await light.locator('img').count()]).toEqual([HOSTILE, 0])
    const background = 'getComputedStyle(document.body).backgroundColor'
    expect([await light.evaluate(background), await dark.evaluate(background)]).toEqual([
      'rgb(246, 247, 249)',
      'rgb(16, 19, 24)',
    ])
  })

  it('would run no script but its own, should markup ever get in', async () => {
    const page = await opened()
    page.removeAllListeners('console')
    const refused = page.waitForEvent('console', (message) => message.text().includes('Content Security Policy'))
    await page.evaluate(() =>
      document.body.append(Object.assign(document.createElement('script'), { text: 'window.ran = 3' })),
    )
    await refused
  })
})
