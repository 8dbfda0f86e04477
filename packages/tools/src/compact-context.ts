import { z } from 'zod'
import { definePlugin, type Pruner } from '#core'
import { type AgentStrategy, COMPACT_TOOL, pruning } from './strategies.js'
import { addTrigger } from './trigger.js'

const strategySchema = z.custom<AgentStrategy | Pruner>(
  (value) => typeof value === 'object' && value !== null && ('compactNow' in value || 'prune' in value),
  'it must be an engine, a pruner, or a rule such as keepLastToolSteps(1)',
)

/** Offers the model `compact_context`. The agent chooses when, and the strategy chooses what. */
export const CompactContext = definePlugin({
  name: 'CompactContext',
  needs: ['tokenMeter'],
  options: z.strictObject({
    /** By default, the context's engine. */
    strategy: strategySchema.optional(),
    /** Lets the step that made the call go too, if a checkpoint takes its place. */
    dropStep: z.boolean().default(false),
  }),
  start(scope, { strategy, dropStep }) {
    const wrapped = (): AgentStrategy => {
      if (!strategy) return scope.get('compaction')
      return 'compactNow' in strategy ? strategy : pruning(strategy, scope.get('tokenMeter'))
    }
    addTrigger(scope, {
      name: COMPACT_TOOL,
      description:
        'Frees room by compacting the older part of this conversation. Use it once a piece of work is done and ' +
        'its details are no longer needed. Call it alone, with no other tool in the same turn.',
      input: z.strictObject({}),
      dropStep,
      answer: () => 'Accepted. Whatever could be compacted is compacted now; carry on.',
      compact: (session, _inputs, options) => wrapped().compactNow(session, options),
    })
  },
})
