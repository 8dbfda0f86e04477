import { checkEvent, type Event, type Fields, hasCode } from '#core'
import { badInput } from '../content.js'
import { asFields } from '../json.js'
import type { Harness } from './harness.js'

/** A log is read strictly: with one event missing or changed, the rest would fold to something else. */
function readEvent(record: Fields, line: number, expected: number): Event {
  try {
    const event = checkEvent(record, `line ${line}`)
    if (event.seq === expected) return event
    throw badInput(`line ${line}: expected event ${expected}, but this is event ${event.seq}; a log must be whole`)
  } catch (error) {
    throw hasCode(error, 'invalid-event') ? badInput(error.message) : error
  }
}

/** Our own events, as `foldback log` prints them. */
export const foldbackLog: Harness = {
  format: 'foldback',
  recognises: ({ seq, type, data }) =>
    typeof seq === 'number' && (type === 'request/header' ? !('header' in asFields(data)) : 'blocks' in asFields(data)),
  reader(tally) {
    const events: Event[] = []
    return {
      add: (record, line) => void events.push(readEvent(record, line, events.length)),
      finish: () => ({ format: 'foldback', events, warnings: tally.lines() }),
    }
  },
}
