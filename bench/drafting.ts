// How long agents wait for summaries, with and without drafting ahead, when a summary takes as long as three steps.
import { createReadStream } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { isEvent, type Message, type Summarizer } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat, readTranscript } from '#formats'
import { corpusFiles } from '../e2e/support/corpus.js'
import { prose } from '../packages/core/src/conformance/history.js'

const STEP_MS = 60
const SUMMARY_MS = 3 * STEP_MS
const WINDOWS = [32_000, 64_000, 128_000]
const LEAST_STEPS = 150

interface Tally {
  stalledMs: number
  calls: number
  /** Summaries that were written and never committed. */
  wasted: number
}

async function play(messages: readonly Message[], window: number, draftAhead: boolean, tally: Tally): Promise<void> {
  let written = 0
  const summarizer: Summarizer = {
    name: 'slow',
    async summarize() {
      await sleep(SUMMARY_MS)
      written++
      return { text: prose(1000) }
    },
  }
  const engine = { summarizer, draftAhead, maxCalls: { count: 1000, perMs: 0 } }
  const ctx = await createFoldback({ db: 'memory', engine })
  const session = await ctx.sessions.open('run', { window })
  for (const message of messages) {
    if (message.role !== 'assistant') {
      await session.append(message)
      continue
    }
    const [start, before] = [performance.now(), written]
    const { basis } = await session.prepare(openaiChat)
    // On this log, preparing lets a timer fire only if it waits for one.
    if (written > before) tally.stalledMs += performance.now() - start
    await sleep(STEP_MS)
    await session.appendReply({ ...message, usage: undefined }, basis)
  }
  await sleep(SUMMARY_MS)
  tally.calls += written
  tally.wasted += written
  for await (const page of session.log.read()) {
    tally.wasted -= page.filter(
      (event) => isEvent(event, 'compaction/summary') && event.data.summarizer === 'slow',
    ).length
  }
  await ctx.dispose()
}

const histories: Message[][] = []
for (const { path } of corpusFiles()) {
  const transcript = await readTranscript(createReadStream(path))
  const messages =
    'entries' in transcript
      ? transcript.entries.flatMap((entry) => (entry.kind === 'message' ? [entry.message] : []))
      : []
  if (messages.filter(({ role }) => role === 'assistant').length >= LEAST_STEPS) histories.push(messages)
}
if (histories.length === 0) throw new Error('set FOLDBACK_CORPUS to a folder of long transcripts')

console.log(`${histories.length} transcripts of ${LEAST_STEPS} steps or more`)
const rows = []
for (const window of WINDOWS) {
  const [off, on] = [
    { stalledMs: 0, calls: 0, wasted: 0 },
    { stalledMs: 0, calls: 0, wasted: 0 },
  ]
  await Promise.all(
    histories.flatMap((messages) => [play(messages, window, false, off), play(messages, window, true, on)]),
  )
  rows.push({
    window,
    'stalled ms, off': Math.round(off.stalledMs),
    'stalled ms, on': Math.round(on.stalledMs),
    ratio: Number((on.stalledMs / off.stalledMs).toFixed(3)),
    'calls, off': off.calls,
    'calls, on': on.calls,
    'drafts wasted': on.wasted,
  })
}
console.table(rows)
