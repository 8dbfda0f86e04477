import { isOffloaded, type Lookup, offload, type Prune, type Pruner } from '#core'
import { accepts, select } from './selection.js'
import type { Strategy } from './strategy.js'
import { summaryRefiner } from './summary.js'
import { supersededPruner } from './superseded.js'
import { TARGETS } from './targets.js'

export function prunerOf(strategy: Strategy, lookup: Lookup): Pruner {
  const { method, target, name = `${method}-${target}`, headChars, tailChars } = strategy
  if (target === 'superseded') return supersededPruner(name, strategy, lookup)
  const drops = method === 'drop'
  const ends = drops ? { head: 0, tail: 0 } : { head: headChars, tail: tailChars }
  const removal = TARGETS[target].removal({ ends, drops, only: (call) => accepts(strategy, call) })
  return {
    name,
    prune: (view) =>
      select(strategy, view).flatMap((subject): Prune[] => {
        const { node } = subject
        // A summary of an already shortened message would be mistaken for a summary of the original.
        if (method === 'summarize' && node.message.blocks.some(isOffloaded)) return []
        const message = offload(node, removal)
        if (!message) return []
        const refine = method === 'summarize' && summaryRefiner(lookup, view, subject, removal, message)
        return [{ origin: node.origin, strategy: name, message, ...(refine && { refine }) }]
      }),
  }
}
