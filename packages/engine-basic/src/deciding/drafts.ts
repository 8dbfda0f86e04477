import { type Draft, endsOn, type PricedStep } from '#core'
import { isCheckpoint } from '../shared/steps.js'
import type { PassInput } from './pass-input.js'

/**
 * How many of the oldest steps a draft covers, or -1 if the surface no longer begins with them. The host may have
 * dropped some of its oldest messages since, which the draft then covers too.
 */
export function stepsCovered({ covers }: Draft, steps: readonly PricedStep[]): number {
  const covered = new Set(covers)
  const end = steps.findIndex(({ nodes }) => nodes.at(-1)?.origin === covers.at(-1)) + 1
  const origins = steps.slice(0, end).flatMap(({ nodes }) => nodes.map(({ origin }) => origin))
  if (end === 0 || !origins.every((origin) => covered.has(origin))) return -1
  // What is missing may also have gone behind a later checkpoint.
  return origins.length === covers.length || !steps.slice(end).some(isCheckpoint) ? end : -1
}

/** The finished drafts that were written with this pass's recipe, oldest first. */
export function usableDrafts({ state, recipe }: PassInput): Draft[] {
  return state.drafts.filter((draft) => draft.recipe === recipe && draft.purpose !== 'part' && endsOn(state, draft))
}
