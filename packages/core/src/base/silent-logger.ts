import type { Logger } from 'pino'
// @ts-expect-error It has pino's API, but no types of its own.
import pino from 'pino/browser.js'

/** Pino's build for Node requires Node's own modules, which a bundle in ESM cannot. This one writes nothing anyway. */
export function silentLogger(): Logger {
  return pino({ level: 'silent', browser: { write: () => undefined } })
}
