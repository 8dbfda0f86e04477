import { type FileEffect, isOffloaded, type LineRange, type OutcomeOf, type Step } from '#core'
import { fileEffects } from '../shared/file-effects.js'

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
    // A write's text is in its call, so a shortened call shows nothing. A read whose result was shortened has no `lines`.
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

  /** Whether newer steps show all that this one does. If its lines are not known, they must show the whole file. */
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
