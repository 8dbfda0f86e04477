import { z } from 'zod'
import { count, definePlugin } from '#core'
import { shortenOnArrival } from './arrival.js'
import { strategySchema, toolNamesSchema } from './strategy.js'
import { prunerOf } from './strategy-pruner.js'

const optionsSchema = z
  .strictObject({
    /** These three sizes are in Unicode code points. */
    thresholdChars: count.default(8192),
    headChars: count.default(4096),
    tailChars: count.default(1024),
    excludeTools: toolNamesSchema,
    /** Whether a giant result is shortened before it is first sent. Any other waits for a pass. */
    onArrival: z.boolean().default(true),
    /** A result is giant above this share of the window, or above `giantTokens` if that is given. */
    giantRatio: z.number().positive().max(1).default(0.25),
    giantTokens: count.optional(),
  })
  .refine(
    ({ thresholdChars, headChars, tailChars }) => headChars + tailChars <= thresholdChars,
    'headChars and tailChars add up to more than thresholdChars',
  )

/** Takes the middle out of long tool results. */
export const ToolResultPruner = definePlugin({
  name: 'ToolResultPruner',
  options: optionsSchema,
  start(scope, options) {
    const { thresholdChars: overChars, headChars, tailChars, excludeTools } = options
    const strategy = { method: 'truncate', target: 'tool-results', overChars, headChars, tailChars, excludeTools }
    const pruner = prunerOf(strategySchema.parse({ name: 'tool-result', ...strategy }), scope)
    scope.add('pruner', pruner)
    if (options.onArrival) scope.on('agent/pre-step', shortenOnArrival(pruner, options, scope))
  },
})
