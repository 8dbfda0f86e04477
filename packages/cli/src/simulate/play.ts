import type { Abortable, Context, Header, Session } from '#core'
import type { EngineOptions } from '#engine-basic'
import type { FoldbackOptions } from '#foldback'
import { openaiChat } from '#formats'
import type { ChatMessage } from './chat-text.js'
import { type Needs, needsOf } from './needs.js'
import { type Score, Scorer } from './scorer.js'
import type { Cue, Script } from './script.js'
import { StandInModel, SUMMARY_TOKENS } from './stand-in.js'

/** Options under which a run does not depend on the clock. */
export function repeatable(engine: EngineOptions = {}): FoldbackOptions {
  return {
    // Playback packs hours into seconds, so a cap on the summary calls in a stretch of time has no meaning in it.
    engine: { ...engine, maxCalls: { count: 1, perMs: 0 } },
  }
}

export interface PlayOptions extends Abortable {
  /** Without a model, the session counts in o200k. */
  readonly limits: Header & { readonly window: number }
  /** The length of the stand-in summary. `null` installs no stand-in, and leaves summaries to the context. */
  readonly summaryTokens?: number | null | undefined
  /** For those who play one script many times. */
  readonly needs?: readonly Needs[] | undefined
  onStep?(request: readonly ChatMessage[], cue: Cue, index: number): void | Promise<void>
}

/** One whole step, with the recorded reply in the place of a model's. It returns the request that was derived. */
export async function playCue(session: Session, { arrived, reply }: Cue, options?: Abortable): Promise<ChatMessage[]> {
  await session.append(arrived, options)
  const { body, basis } = await session.prepare(openaiChat, options)
  await session.appendReply(reply, basis, options)
  return body.messages
}

/** Plays a script into an empty session of `ctx`, which should have been made with {@link repeatable}. */
export async function play(ctx: Context, session: Session, script: Script, options: PlayOptions): Promise<Score> {
  const { limits, summaryTokens: tokens = SUMMARY_TOKENS, needs = needsOf(script), onStep, signal } = options
  const scorer = new Scorer(limits.window)
  const onSummary = scorer.summaryCall.bind(scorer)
  const standIn = tokens === null ? undefined : await ctx.plugin(StandInModel, { tokens, onSummary })
  try {
    await session.setHeader({ ...script.header, ...limits }, { signal })
    for (const [index, cue] of script.cues.entries()) {
      const request = await playCue(session, cue, { signal })
      scorer.request(request, needs[index] as Needs)
      await onStep?.(request, cue, index)
    }
    await session.append(script.rest, { signal })
    return scorer.score
  } finally {
    await standIn?.dispose()
  }
}
