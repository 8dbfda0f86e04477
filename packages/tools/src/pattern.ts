import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { type Abortable, abortable, FoldbackError } from '#core'
import embedded from './embedded.cjs'
import { matcherOf, type Syntax } from './matcher.js'
import type { Question } from './matcher-thread.js'

export type { Syntax }

/** Where the first match at or after `from` begins, or -1. */
export type Matcher = (text: string, from: number) => number | Promise<number>

const MAX_PATTERN = 500
/** Linear time can still be long, with a costly pattern and a long log. */
export const MAX_MATCHING_MS = 10_000
/** Characters times the pattern's steps for each. This many may take some tens of milliseconds. */
const MOST_WORK_HERE = 2e7
/** A search asks again at once for the next match, so a thread that waits this long is not needed any more. */
const IDLE_MS = 100

export function takesTooLong(): FoldbackError {
  return new FoldbackError('bad-input', 'the pattern takes too long; begin it with plain text, or search one ref')
}

/** Matches in a thread, one question at a time. A text cannot be matched in slices, since a match may be of any length. */
function inThread(pattern: string, syntax: Syntax, signal: AbortSignal | undefined): Matcher {
  let thread: { readonly worker: Worker; text?: string } | undefined
  let idle: NodeJS.Timeout | undefined
  function stop(): void {
    thread?.worker.terminate()
    thread = undefined
  }
  return async (text, from) => {
    clearTimeout(idle)
    thread ??= { worker: new Worker(embedded.matcher(), { eval: true, workerData: { pattern, syntax }, execArgv: [] }) }
    thread.worker.postMessage({ from, text: text === thread.text ? undefined : text } satisfies Question)
    thread.text = text
    const late = AbortSignal.timeout(MAX_MATCHING_MS)
    try {
      const [match] = await abortable(once(thread.worker, 'message', { signal: late }), signal)
      idle = setTimeout(stop, IDLE_MS)
      return match
    } catch (error) {
      stop()
      throw late.aborted ? takesTooLong() : error
    }
  }
}

export interface Pattern {
  readonly find: Matcher
  /** Why it was taken as text alone, though it looks like more. */
  readonly fault?: string | undefined
}

/** Case is ignored. */
export async function compilePattern(pattern: string, syntax: Syntax, { signal }: Abortable = {}): Promise<Pattern> {
  if (pattern === '' || pattern.length > MAX_PATTERN) {
    throw new FoldbackError('bad-input', `a pattern has 1 to ${MAX_PATTERN} characters, and this has ${pattern.length}`)
  }
  const { find, steps, fault } = await matcherOf(pattern, syntax)
  if (fault && syntax === 'regex') throw new FoldbackError('bad-input', fault)
  const apart = inThread(pattern, syntax, signal)
  return { find: (text, from) => (text.length * steps > MOST_WORK_HERE ? apart : find)(text, from), fault }
}
