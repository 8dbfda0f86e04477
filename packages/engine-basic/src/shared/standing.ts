import { type OutcomeOf, type Step, textOf } from '#core'
import { type Instruction, instructionIn, topicsIn } from '#effects'
import { fileEffects } from './file-effects.js'
import { isHuman, oldestFirst } from './steps.js'

export interface Standing<S> extends Instruction {
  readonly step: S
  /** The places of those blocks of its message that a newer one has replaced. */
  readonly replaced: ReadonlySet<number>
}

/** The instructions that still hold after these steps, oldest first: the newest version of each. */
export function standingIn<S extends Step>(steps: readonly S[], outcomeOf: OutcomeOf): Standing<S>[] {
  const newest = new Map<string, S>()
  const ordered = oldestFirst(steps)
  const live = ordered.findLast(isHuman)
  const request = live ? textOf(live.first.message) : ''
  const all = ordered.flatMap((step, index) => {
    // A file of instructions that the agent changes is its work, and the text that it read is out of date.
    for (const { kind, path } of fileEffects(step, outcomeOf)) if (kind !== 'read') newest.delete(path)
    const instruction = instructionIn(step, ordered[index - 1], outcomeOf, request)
    if (!instruction) return []
    const parts = instruction.kind === 'rules' ? topicsIn(step.first.message) : []
    const topics = [instruction.topic, ...parts.flatMap((topic) => topic ?? [])]
    for (const topic of topics) newest.set(topic, step)
    return { ...instruction, step, parts, topics }
  })
  return all.flatMap(({ kind, step, parts, topics }) => {
    const topic = topics.find((each) => newest.get(each) === step)
    const replaced = new Set(parts.flatMap((part, at) => (part && newest.get(part) !== step ? at : [])))
    return topic === undefined ? [] : { kind, topic, step, replaced }
  })
}
