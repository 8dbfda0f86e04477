import type { Browser, BrowserContextOptions, Page } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { launchChromium } from '../support/browser.js'

export const DESKTOP = { viewport: { width: 1360, height: 900 } }
export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true }
/** For `expect.poll`: the live page asks once a second, and the machine may be busy. */
export const PATIENTLY = { timeout: 30_000 }

/**
 * Starts one browser for a suite, and gives the way to open an address in it, with no cookies. The test then fails if
 * the page throws, breaks its policy, runs a session's script, or asks for anything beyond its own folder.
 */
export function visitor(): (url: string, options?: BrowserContextOptions) => Promise<Page> {
  let browser: Browser
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())
  return async (url, options = DESKTOP) => {
    const page = await browser.newPage(options)
    const isOwn = (asked: string): boolean => url.startsWith('http') && asked.startsWith(new URL('.', url).href)
    const trouble: string[] = []
    page.on('pageerror', (error) => trouble.push(error.message))
    page.on(
      'console',
      (message) => message.text().startsWith('Failed to load resource') || trouble.push(message.text()),
    )
    page.on(
      'request',
      (request) => request.isNavigationRequest() || isOwn(request.url()) || trouble.push(request.url()),
    )
    onTestFinished(async () => {
      expect([trouble, await page.evaluate('window.ran')]).toEqual([[], undefined])
      await page.close()
    })
    await page.goto(url)
    return page
  }
}

/** Waits until the text of the first match of the selector fits. */
export function expectText(page: Page, selector: string, pattern: RegExp | string): Promise<void> {
  return expect.poll(() => page.locator(selector).first().innerText(), PATIENTLY).toMatch(pattern)
}

/** Whether the first match is what the reader sees at its own centre: on the screen, and under nothing. */
export function isInSight(page: Page, selector: string): Promise<boolean> {
  return page
    .locator(selector)
    .first()
    .evaluate((element) => {
      const [{ x, y, width, height }] = element.getClientRects()
      return element.contains(document.elementFromPoint(x + width / 2, y + height / 2))
    })
}

export function scrollsSideways(page: Page): Promise<boolean> {
  return page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth)
}
