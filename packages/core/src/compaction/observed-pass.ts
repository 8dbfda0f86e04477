import type { Attributes } from '@opentelemetry/api'
import { errorType } from '../observing/activity.js'
import { countTokens } from '../observing/instruments.js'
import type { Observer } from '../observing/observer.js'
import type { CompactionResult } from '../seams/engine.js'
import type { BracketOptions, Decision, Work } from './bracket.js'

const LEVELS = { committed: 'info', skipped: 'debug', interrupted: 'warn', failed: 'warn' } as const

/** What a decision does, in figures and names. Its `reason` is left out, since it may quote a provider's error. */
function effectsOf(decision: Decision | undefined): Record<string, string | number | boolean | string[] | undefined> {
  if (!decision || !('change' in decision)) return {}
  const { checkpoint, prunes = [] } = decision.change
  return {
    summarizer: checkpoint?.summary.summarizer,
    drafted: checkpoint && checkpoint.summary.draft !== undefined,
    pruned: new Set(prunes.map(({ origin }) => origin)).size,
    strategies: [...new Set(prunes.map(({ strategy }) => strategy))],
  }
}

/** Runs a pass as a span and a wait, and logs one line on what it did and why. `run` takes the lock for its work. */
export function observedPass(
  observer: Observer,
  { trigger, threshold }: BracketOptions,
  work: Work,
  run: (work: Work) => Promise<CompactionResult>,
): Promise<CompactionResult> {
  const dimensions = { 'foldback.pass.trigger': trigger }
  return observer.trace({ name: 'foldback.pass', duration: 'foldback.pass.duration', dimensions }, async (activity) => {
    let decision: Decision | undefined
    const result = await observer
      .whileWaiting({ why: 'pass', trigger }, () =>
        run(async (bracket) => {
          decision = await work(bracket)
          return decision
        }),
      )
      .catch((error) => {
        observer.logger.warn({ trigger, error: errorType(error) }, 'a pass did not finish')
        throw error
      })
    const { id, outcome, code, tokens } = result
    const details = { id, threshold, ...tokens, ...(outcome === 'committed' && effectsOf(decision)) }
    activity.classify({ 'foldback.pass.outcome': outcome, 'foldback.pass.code': code })
    activity.describe(
      (): Attributes =>
        Object.fromEntries(Object.entries(details).map(([key, value]) => [`foldback.pass.${key}`, value])),
    )
    if (outcome === 'failed') activity.fail(code)
    countTokens('foldback.pass.freed_tokens', tokens && tokens.before - tokens.after, activity.dimensions)
    const line = { trigger, outcome, code, ...details, ms: Math.round(activity.elapsedMs) }
    observer.logger[LEVELS[outcome]](line, `pass ${outcome}`)
    return result
  })
}
