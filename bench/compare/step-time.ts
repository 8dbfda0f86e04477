import type { Cue, Script } from '#cli'
import { playCue, repeatable, StandInModel, SUMMARY_TOKENS, standInSummary } from '#cli'
import type { Context } from '#core'
import { createFoldback } from '#foldback'
import { dsh } from './load-peers.js'
import type { Recording } from './recordings.js'
import { atMost, checkLine } from './targets.js'

type Step = (cue: Cue) => Promise<unknown>

/** How many steps each runs before the other has its turn, so that both meet the same load on the machine. */
const TURN = 25
const WINDOW = 128_000
const LAPS = 20

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN
}

async function ourStep(ctx: Context, { header }: Script, window: number): Promise<Step> {
  await ctx.plugin(StandInModel, { tokens: SUMMARY_TOKENS, onSummary: () => undefined })
  const session = await ctx.sessions.open('bench', { ...header, window })
  return (cue) => playCue(session, cue)
}

async function timeOf(step: Step, cue: Cue): Promise<number> {
  const start = performance.now()
  await step(cue)
  return performance.now() - start
}

/** The milliseconds of each whole step: append what arrived, count, check, derive the request, append the reply. */
async function stepTimes(script: Script, window: number): Promise<{ ours: number[]; theirs: number[] }> {
  const ctx = await createFoldback({ ...repeatable(), db: 'memory' })
  try {
    const step = await ourStep(ctx, script, window)
    const peer = dsh({ header: script.header, window, summarize: () => standInSummary(1, SUMMARY_TOKENS) })
    const times = { ours: [] as number[], theirs: [] as number[] }
    for (let from = 0; from < script.cues.length; from += TURN) {
      const cues = script.cues.slice(from, from + TURN)
      for (const cue of cues) times.ours.push(await timeOf(step, cue))
      for (const cue of cues) times.theirs.push(await timeOf(peer.step, cue))
    }
    return times
  } finally {
    await ctx.dispose()
  }
}

/** Plays one transcript again and again into one log, and a lap at a time into a new log, step by step in turns. */
async function growth(script: Script): Promise<{ events: number; ratio: number; surfaces: number }> {
  const [old, young] = [
    await createFoldback({ ...repeatable(), db: 'memory' }),
    await createFoldback({ ...repeatable(), db: 'memory' }),
  ]
  try {
    const lap = script.cues.map((cue, index) =>
      index > 0 ? cue : { ...cue, arrived: [...script.rest, ...cue.arrived] },
    )
    const [long, short] = [await ourStep(old, script, WINDOW), await ourStep(young, script, WINDOW)]
    for (let done = 1; done < LAPS; done++) for (const cue of lap) await long(cue)
    // One lap first, so that both surfaces are in their steady state.
    for (const cue of lap) await short(cue)
    const times = { long: [] as number[], short: [] as number[] }
    const sessions = { long: await old.sessions.get('bench'), short: await young.sessions.get('bench') }
    const nodes = { long: [] as number[], short: [] as number[] }
    for (const [index, cue] of lap.entries()) {
      // Whichever goes second finds the cue's text in the processor's cache.
      for (const side of index % 2 ? (['long', 'short'] as const) : (['short', 'long'] as const)) {
        times[side].push(await timeOf({ long, short }[side], cue))
        nodes[side].push(sessions[side].state.nodes.length)
      }
    }
    const ratioOf = ({ long, short }: typeof times): number => median(long) / median(short)
    return { events: sessions.long.state.head + 1, ratio: ratioOf(times), surfaces: ratioOf(nodes) }
  } finally {
    await Promise.all([old.dispose(), young.dispose()])
  }
}

export async function stepChecks(files: readonly Recording[]): Promise<string> {
  const runs = []
  // The first round only warms both up.
  for (const { script } of [...files, ...files]) runs.push(await stepTimes(script, WINDOW))
  const timed = runs.slice(files.length)
  const [ours, theirs] = [median(timed.flatMap((run) => run.ours)), median(timed.flatMap((run) => run.theirs))]
  const longest = files.reduce((a, b) => (b.script.cues.length > a.script.cues.length ? b : a))
  const { events, ratio, surfaces } = await growth(longest.script)
  return [
    `The median step takes ${ours.toFixed(3)} ms in Foldback and ${theirs.toFixed(3)} ms in dsh.\n`,
    checkLine(atMost("our median over dsh's", ours / theirs, 0.5)),
    checkLine(atMost(`a step in lap ${LAPS} (${events} events) over one in lap 2`, ratio, 1.2)),
    `\nThe surface in lap ${LAPS} holds ${surfaces.toFixed(2)} times as many nodes as in lap 2.`,
  ].join('\n')
}
