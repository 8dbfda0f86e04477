import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Needs } from '#cli'
import { play, repeatable, type Score, Scorer, SUMMARY_TOKENS, scoreAll, standInSummary, uncompacted } from '#cli'
import type { EngineOptions } from '#engine-basic'
import { createFoldback } from '#foldback'
import type { Agent, Setup } from './agent.js'
import { dsh, langchain } from './load-peers.js'
import { masked } from './masking.js'
import type { Recording } from './recordings.js'

/** Plays one transcript. Without a threshold, it uses its own default. */
export type Contender = (recording: Recording, window: number, threshold?: number) => Score | Promise<Score>

export async function foldback(
  { script, needs }: Recording,
  window: number,
  engine: EngineOptions,
  create = createFoldback,
): Promise<Score> {
  const ctx = await create({ ...repeatable(engine), db: 'memory' })
  try {
    return await play(ctx, await ctx.sessions.open('bench'), script, { limits: { window }, needs })
  } finally {
    await ctx.dispose()
  }
}

/** The Foldback of another built checkout, such as the last release, played and scored by this one. */
export async function baselineIn(checkout: string): Promise<Contender> {
  const root = await import(pathToFileURL(resolve(checkout, 'dist/foldback/src/public.js')).href)
  return (recording, window, thresholdRatio) => foldback(recording, window, { thresholdRatio }, root.createFoldback)
}

function peer<Request>(start: (setup: Setup) => Agent<Request>): Contender {
  return async ({ script: { header, cues }, needs }, window, threshold) => {
    const scorer = new Scorer(window)
    const summarize: Setup['summarize'] = (request) => {
      const summary = standInSummary(scorer.score.summaryCalls + 1, SUMMARY_TOKENS)
      scorer.summaryCall(request, summary)
      return summary
    }
    const agent = start({ header, window, threshold, summarize })
    for (const [index, cue] of cues.entries()) {
      scorer.request(agent.inChatForm(await agent.step(cue)), needs[index] as Needs)
    }
    return scorer.score
  }
}

export const CONTENDERS = {
  Foldback: (recording, window, thresholdRatio) => foldback(recording, window, { thresholdRatio }),
  dsh: peer(dsh),
  LangChain: peer(langchain),
  Masking: ({ script, needs }, window) => scoreAll(window, masked(uncompacted(script)), needs),
  'No compaction': ({ script, needs }, window) => scoreAll(window, uncompacted(script), needs),
} satisfies Record<string, Contender>
