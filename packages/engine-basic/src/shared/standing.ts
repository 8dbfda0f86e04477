import type { OutcomeOf, Step } from '#core'
import { type Instruction, instructionIn } from '#effects'
import { fileEffects } from './file-effects.js'
import { oldestFirst } from './steps.js'

/** The instructions that still hold after these steps, oldest first: the newest version of each. */
export function standingIn<S extends Step>(steps: readonly S[], outcomeOf: OutcomeOf): (Instruction & { step: S })[] {
  const newest = new Map<string, Instruction & { step: S }>()
  const ordered = oldestFirst(steps)
  for (const [index, step] of ordered.entries()) {
    // A file of instructions that the agent changes is its work, and the text that it read is out of date.
    for (const { kind, path } of fileEffects(step, outcomeOf)) if (kind !== 'read') newest.delete(path)
    const instruction = instructionIn(step, ordered[index - 1], outcomeOf)
    if (!instruction) continue
    newest.delete(instruction.topic)
    newest.set(instruction.topic, { ...instruction, step })
  }
  return [...newest.values()]
}
