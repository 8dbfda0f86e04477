import { type Effect, isOffloaded, type LineRange, type Step } from '#core'
import { budgetOf, type KeepRule, type OutcomeOf, type RuleSize } from './keep.js'
import type { PricedStep } from './select-range.js'

export type FileEffect = Exclude<Effect, { kind: 'run' }>

/** What a step's calls did to files. A call that failed did nothing. */
export function fileEffects({ exchanges }: Step, outcomeOf: OutcomeOf): FileEffect[] {
  return exchanges
    .map(outcomeOf)
    .flatMap(({ effects, status }) => (status === 'failed' ? [] : effects))
    .filter((effect) => effect.kind !== 'run')
}

const ALL_LINES: LineRange = { from: 1, to: Number.POSITIVE_INFINITY }

/** The lines of each file that the steps kept so far show. */
class Coverage {
  readonly #shown = new Map<string, LineRange[]>()

  add(effect: FileEffect): void {
    const lines =
      effect.kind === 'read' && !effect.whole ? effect.lines : effect.kind === 'edit' ? undefined : ALL_LINES
    if (lines)
      this.#shown.set(
        effect.path,
        [...(this.#shown.get(effect.path) ?? []), lines].sort((a, b) => a.from - b.from),
      )
  }

  /** A view whose lines are not known is covered only by the whole file. */
  covers(effect: FileEffect): boolean {
    const { from, to } = (effect.kind === 'read' && effect.lines) || ALL_LINES
    let reached = from - 1
    for (const lines of this.#shown.get(effect.path) ?? [])
      if (lines.from <= reached + 1) reached = Math.max(reached, lines.to)
    return reached >= to
  }
}

function isShortened({ nodes }: Step): boolean {
  return nodes.some(({ message }) => message.blocks.some(isOffloaded))
}

/** Keeps the newest views of files: reads, writes and edits, but none that newer kept ones already cover. */
export function workingSet(size: RuleSize = { ratio: 0.2 }): KeepRule {
  return {
    name: 'working-set',
    budget: budgetOf(size),
    choose({ steps, staying, budget, outcomeOf }) {
      const coverage = new Coverage()
      const stays = new Set(staying)
      const chosen: PricedStep[] = []
      let left = budget
      for (const step of [...steps, ...staying].sort((a, b) => b.first.origin - a.first.origin)) {
        const effects = fileEffects(step, outcomeOf)
        if (!stays.has(step)) {
          if (step.tokens > left || effects.every((effect) => effect.kind === 'delete' || coverage.covers(effect)))
            continue
          chosen.push(step)
          left -= step.tokens
        }
        if (!isShortened(step)) for (const effect of effects) coverage.add(effect)
      }
      return chosen
    },
  }
}
