import { z } from 'zod'
import { type Counter, FoldbackError, memoize } from '#core'
import { FamilyCounter } from './counter.js'
import type { Family } from './families.js'

/** A host's own count of a text. It may also count whole messages and headers; otherwise we add the framing. */
export type HostCounter = Counter['text'] | (Pick<Counter, 'text'> & Partial<Counter>)

export const hostCounterSchema = z.custom<HostCounter>(
  (value) => typeof value === 'function' || typeof Object(value).text === 'function',
  'expected a function from text to a number of tokens, or an object with one as `text`',
)

/** A NaN, or the promise of an async counter, would silently break every comparison with the window. */
function checked<Subject>(count: (subject: Subject) => number): (subject: Subject) => number {
  return (subject) => {
    const tokens = count(subject)
    if (Number.isFinite(tokens) && tokens >= 0) return Math.ceil(tokens)
    const got = typeof tokens === 'number' ? tokens : `a value of type ${typeof tokens}`
    throw new FoldbackError('bad-options', `the host's token counter returned ${got}; it must return a count at once`)
  }
}

export function hostCounter(given: HostCounter, family: Family): Counter {
  const host = typeof given === 'function' ? { text: given } : given
  const own = { encoding: host.encoding ?? 'host', text: checked(host.text.bind(host)) }
  const framed = new FamilyCounter(family, own)
  return {
    ...own,
    message: host.message ? memoize(checked(host.message.bind(host))) : framed.message,
    header: host.header ? memoize(checked(host.header.bind(host))) : framed.header,
  }
}
