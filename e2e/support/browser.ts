import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { type Browser, chromium } from 'playwright-core'

const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync)

export const hasChromium = executablePath !== undefined

/** The Chromium on PATH, kept off the network. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath, args: ['--disable-background-networking', '--disable-quic'] })
}
