import { type Carried, type Event, type Fields, hasCode, readExported } from '#core'
import { badInput } from '../content.js'
import { asFields } from '../json.js'
import type { Harness } from './harness.js'

/** A log is read strictly: with one event missing or changed, the rest would fold to something else. */
function readEvent(record: Fields, line: number, expected: number): { event: Event; carried: Carried } {
  try {
    const { event, carried } = readExported(record, `line ${line}`)
    if (event.seq === expected) return { event, carried }
    throw badInput(`line ${line}: expected event ${expected}, but this is event ${event.seq}; a log must be whole`)
  } catch (error) {
    throw hasCode(error, 'invalid-event') ? badInput(error.message) : error
  }
}

/** Our own events, as `foldback log` prints them. */
export const foldbackLog: Harness = {
  format: 'foldback',
  recognises: ({ seq, type, data }) =>
    typeof seq === 'number' &&
    (type === 'request/header' ? !('header' in asFields(data)) : type === 'session/fork' || 'blocks' in asFields(data)),
  reader(tally) {
    const events: Event[] = []
    let first: Carried | undefined
    return {
      add(record, line) {
        const { event, carried } = readEvent(record, line, events.length)
        events.push(event)
        first ??= carried
      },
      finish: () => ({ format: 'foldback', events, ...first, warnings: tally.lines() }),
    }
  },
}
