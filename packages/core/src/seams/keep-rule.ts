import type { Exchange, Node, Step } from '../model/pairing.js'
import type { Outcome } from './tool-rule.js'

/** A step with its size. */
export interface PricedStep extends Step {
  readonly tokens: number
}

/** What a call did to files or ran, and whether it succeeded. */
export type OutcomeOf = (exchange: Exchange) => Outcome

export interface KeepView {
  /** The steps that are about to be summarized, oldest first. */
  readonly steps: readonly PricedStep[]
  /** The steps that stay in any case: the recent tail, pinned steps, and what earlier rules chose. */
  readonly staying: readonly PricedStep[]
  /** The most tokens that the chosen steps may hold. */
  readonly budget: number
  readonly outcomeOf: OutcomeOf
}

/** Chooses steps to stay word for word, in front of the checkpoint. */
export interface KeepRule {
  /** What the log calls its trims. */
  readonly name: string
  /** A plugin's rule is served before those with a higher order. The default is 0; `userWords` has -100, `workingSet` 100. */
  readonly order?: number | undefined
  /** The tokens that it asks for. It gets fewer if the pass would otherwise miss its target. */
  budget(window: number): number
  /** Gets its budget even if the pass then misses its target, as long as the pass still frees enough. */
  readonly firm?: boolean | undefined
  /** Also applies in `compactRegion`, which otherwise summarizes all that its caller named. */
  readonly inRegions?: boolean | undefined
  /** Most wanted first: what goes over the budget is not kept. */
  choose(view: KeepView): readonly PricedStep[]
  /** Shorter copies of a step's nodes, made with `offload`, should it be kept. `choose` sees the steps as trimmed. */
  readonly trim?: ((step: Step, outcomeOf: OutcomeOf) => readonly Node[]) | undefined
}
