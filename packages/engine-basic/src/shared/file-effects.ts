import type { FileEffect, OutcomeOf, Step } from '#core'

/** What a step's calls did to files. A call that failed did nothing. */
export function fileEffects({ exchanges }: Step, outcomeOf: OutcomeOf): FileEffect[] {
  return exchanges
    .map(outcomeOf)
    .flatMap(({ effects, status }) => (status === 'failed' ? [] : effects))
    .filter((effect) => effect.kind !== 'run')
}
