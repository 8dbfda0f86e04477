import type { Exchange, Node, Step } from '../model/pairing.js'
import type { SessionState } from '../surface/state.js'
import type { Counter } from './meter.js'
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
  /** What stays of those `steps` that are too new for the summary, unless they are chosen. Only the rest counts against the budget. */
  readonly remains?: readonly PricedStep[] | undefined
  /** The most tokens that the chosen steps may hold. */
  readonly budget: number
  readonly outcomeOf: OutcomeOf
  /** The session as it stands, with its header and its projections. */
  readonly state?: SessionState | undefined
  /** What the caller of the pass asked it to dwell on. */
  readonly focus?: string | undefined
  /** Prices the shorter copies that a rule makes. An engine always gives it; without it, a rule keeps steps whole. */
  readonly counter?: Counter | undefined
}

/** Chooses steps to stay word for word, in front of the checkpoint. */
export interface KeepRule {
  /** What the log calls its trims. A plugin's rule replaces a listed rule of the same name. */
  readonly name: string
  /** A plugin's rule is served before those with a higher order. The default is 0; the built-in rules have -300 to 100. */
  readonly order?: number | undefined
  /** The tokens that it asks for. It gets fewer if the pass would otherwise miss its target. */
  budget(window: number): number
  /** Gets its budget even if the pass then misses its target, as long as the pass still frees enough. */
  readonly firm?: boolean | undefined
  /** Also applies in `compactRegion`, which otherwise summarizes all that its caller named. */
  readonly inRegions?: boolean | undefined
  /** Most wanted first: what goes over the budget is not kept. A step may hold shorter copies, made with `offload`. */
  choose(view: KeepView): readonly PricedStep[]
  /** Shorter copies of a step's nodes, made with `offload`, should it be kept. `choose` sees the steps as trimmed. */
  readonly trim?: ((step: Step, outcomeOf: OutcomeOf) => readonly Node[]) | undefined
}
