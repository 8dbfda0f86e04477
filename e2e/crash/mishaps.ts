// What goes wrong inside a worker that lives on: its caller aborts, its summarizer hangs, or the disk is full.
import { type Context, type Event, hasCode, type Session } from '#core'
import { MAX_WAIT_MS, type Random, takeTurn } from './agent.js'
import type { Report } from './reports.js'

const HANGS = 0.12
const LONGEST_BEFORE_ABORT_MS = 60
/** The share of aborts that come just as the lock is taken. */
const AIMED_AT_START = 0.3

export class Mishaps {
  /** Summary calls that are in the log, and have not been made yet. */
  #logged = 0
  #refusals = 0
  #atStart: AbortController | undefined

  constructor(
    readonly random: Random,
    readonly report: (line: Report) => Promise<unknown>,
  ) {}

  /** Sees each of the worker's writes. */
  async watch<Outcome>(events: readonly Event[], write: () => Promise<Outcome>): Promise<Outcome> {
    const has = (type: string): boolean => events.some((event) => event.type === type)
    const writing = write()
    if (has('compaction/start')) this.#atStart?.abort()
    const outcome = await writing.catch((error) => {
      if (hasCode(error, 'database-refused')) this.#refusals++
      throw error
    })
    if (outcome === 'appended' && has('summary/call')) this.#logged++
    return outcome
  }

  /** It may never end, and takes no signal. */
  async inSummarizer(mayHang: boolean): Promise<void> {
    if (--this.#logged < 0)
      await this.report({ kind: 'failed', error: 'a summary call was not logged before it was made' })
    if (!mayHang || this.random() >= HANGS) return
    await this.report({ kind: 'mishap', what: 'summarizers that hung' })
    await new Promise(() => undefined)
  }

  /** A step or a compaction that is aborted at some moment. The compaction must have let go of its lock by its end. */
  async abortOne(ctx: Context, session: Session): Promise<void> {
    const stop = new AbortController()
    const { signal } = stop
    if (this.random() < AIMED_AT_START) this.#atStart = stop
    else setTimeout(() => stop.abort(), this.random() * LONGEST_BEFORE_ABORT_MS)
    const [isStep, refusals, { head }] = [this.random() < 0.5, this.#refusals, session.state]
    try {
      if (isStep) await takeTurn(session, this.random, signal)
      else await ctx.compaction.compactNow(session, { signal, deadline: Date.now() + MAX_WAIT_MS })
    } catch (error) {
      if (error !== signal.reason) throw error
      await this.report({ kind: 'mishap', what: 'calls aborted' })
      const { bracket } = await session.refresh()
      const isOwn = bracket?.owner.endsWith(`:${process.pid}`) && bracket.seq > head
      if (!isStep && isOwn && this.#refusals === refusals) throw new Error('an abort left the lock taken')
    } finally {
      this.#atStart = undefined
    }
  }

  /** Lets a move fail for a full disk, and for nothing else. */
  async despiteFullDisk(move: Promise<unknown>): Promise<void> {
    try {
      await move
    } catch (error) {
      if (!hasCode(error, 'database-refused') || !/space|full/i.test(error.message)) throw error
      await this.report({ kind: 'mishap', what: 'calls refused for a full disk' })
    }
  }
}
