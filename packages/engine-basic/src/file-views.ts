import type { OutcomeOf } from '#core'
import { type FileEffect, isOffloaded, type LineRange, type Step } from '#core'

/** What a step's calls did to files. A call that failed did nothing. */
export function fileEffects({ exchanges }: Step, outcomeOf: OutcomeOf): FileEffect[] {
  return exchanges
    .map(outcomeOf)
    .flatMap(({ effects, status }) => (status === 'failed' ? [] : effects))
    .filter((effect) => effect.kind !== 'run')
}

const ALL_LINES: LineRange = { from: 1, to: Number.POSITIVE_INFINITY }

function linesShownBy(effect: FileEffect): LineRange | undefined {
  if (effect.kind === 'edit') return undefined
  return effect.kind === 'read' && !effect.whole ? effect.lines : ALL_LINES
}

/** The lines of each file that the steps kept so far show. */
export class Coverage {
  readonly #shown = new Map<string, (LineRange & { origin: number })[]>()

  constructor(readonly outcomeOf: OutcomeOf) {}

  add(step: Step): void {
    // A write shows its file in its call. A shortened read is told from its result, and names no lines.
    const exchanges = step.exchanges.filter(({ call }) => !isOffloaded(call))
    for (const effect of fileEffects({ ...step, exchanges }, this.outcomeOf)) {
      const lines = linesShownBy(effect)
      if (!lines) continue
      const views = [...(this.#shown.get(effect.path) ?? []), { ...lines, origin: step.first.origin }]
      this.#shown.set(
        effect.path,
        views.sort((a, b) => a.from - b.from),
      )
    }
  }

  /** Whether newer steps show all that this one does. A view whose lines are not known takes the whole file. */
  covers(step: Step): boolean {
    return fileEffects(step, this.outcomeOf).every((effect) => {
      const { from, to } = (effect.kind === 'read' && effect.lines) || ALL_LINES
      let reached = from - 1
      for (const view of this.#shown.get(effect.path) ?? [])
        if (view.origin > step.first.origin && view.from <= reached + 1) reached = Math.max(reached, view.to)
      return effect.kind === 'delete' || reached >= to
    })
  }
}
