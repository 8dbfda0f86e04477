// How long agents wait for summaries, with and without drafting ahead, when a summary takes as long as three steps.
// Time is counted in steps on a clock of the benchmark's own, so the figures repeat exactly.
import { createReadStream } from 'node:fs'
import { setImmediate as idle } from 'node:timers/promises'
import { isEvent, type Message, type Summarizer } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat, readTranscript } from '#formats'
import { corpusFiles } from '../e2e/support/corpus.js'
import { prose } from '../packages/core/src/conformance/history.js'

const SUMMARY_STEPS = 3
const WINDOWS = [32_000, 64_000, 128_000, 200_000]
const LEAST_STEPS = 150

class SlowSummarizer implements Summarizer {
  readonly name = 'slow'
  calls = 0
  #writing: { left: number; finish(): void }[] = []

  async summarize(): Promise<{ text: string }> {
    this.calls++
    await new Promise<void>((finish) => this.#writing.push({ left: SUMMARY_STEPS, finish }))
    return { text: prose(1000) }
  }

  /** Lets the time of one step pass. */
  async tick(): Promise<void> {
    for (const summary of this.#writing) if (--summary.left === 0) summary.finish()
    this.#writing = this.#writing.filter(({ left }) => left > 0)
    await idle()
  }
}

async function play(messages: readonly Message[], window: number, draftAhead: boolean): Promise<number[]> {
  const summarizer = new SlowSummarizer()
  const ctx = await createFoldback({
    db: 'memory',
    engine: { summarizer, draftAhead, maxCalls: { count: 1, perMs: 0 } },
  })
  const session = await ctx.sessions.open('run', { window })
  let stalled = 0
  for (const message of messages) {
    if (message.role !== 'assistant') {
      await session.append(message)
      continue
    }
    const prepared = session.prepare(openaiChat)
    // On this log nothing but a summary can keep a request waiting past an idle moment.
    for (; !(await Promise.race([prepared, idle()])); stalled++) await summarizer.tick()
    await summarizer.tick()
    await session.appendReply({ ...message, usage: undefined }, (await prepared).basis)
  }
  let used = 0
  for await (const page of session.log.read()) {
    used += page.filter((event) => isEvent(event, 'compaction/summary') && event.data.summarizer === 'slow').length
    used += page.filter((event) => isEvent(event, 'compaction/draft') && event.data.purpose === 'part').length
  }
  await ctx.dispose()
  return [stalled, summarizer.calls, summarizer.calls - used]
}

const histories: Message[][] = []
for (const { path } of corpusFiles()) {
  const transcript = await readTranscript(createReadStream(path))
  const entries = 'entries' in transcript ? transcript.entries : []
  const messages = entries.flatMap((entry) => (entry.kind === 'message' ? [entry.message] : []))
  if (messages.filter(({ role }) => role === 'assistant').length >= LEAST_STEPS) histories.push(messages)
}
if (histories.length === 0) throw new Error('set FOLDBACK_CORPUS to a folder of long transcripts')

async function totals(window: number, draftAhead: boolean): Promise<number[]> {
  const sums = [0, 0, 0]
  for (const messages of histories) {
    for (const [index, value] of (await play(messages, window, draftAhead)).entries())
      sums[index] = (sums[index] ?? 0) + value
  }
  return sums
}

console.log(`${histories.length} transcripts of ${LEAST_STEPS} steps or more`)
const rows = []
for (const window of WINDOWS) {
  const [[off = 0, callsOff], [on = 0, calls, wasted]] = [await totals(window, false), await totals(window, true)]
  const ratio = Number((on / off).toFixed(3))
  rows.push({ window, 'steps stalled, off': off, on, ratio, 'calls, off': callsOff, 'calls, on': calls, wasted })
}
console.table(rows)
