import { z } from 'zod'
import { count, definePlugin, offload, textSize } from '#core'

const optionsSchema = z
  .strictObject({
    /** All three are in Unicode code points. */
    thresholdChars: count.default(8192),
    headChars: count.default(4096),
    tailChars: count.default(1024),
  })
  .refine(
    ({ thresholdChars, headChars, tailChars }) => headChars + tailChars <= thresholdChars,
    'headChars and tailChars add up to more than thresholdChars',
  )

/** Takes the middle out of long tool results. */
export const ToolResultPruner = definePlugin({
  name: 'ToolResultPruner',
  options: optionsSchema,
  start(scope, { thresholdChars, headChars: head, tailChars: tail }) {
    const name = 'tool-result'
    scope.add('pruner', {
      name,
      prune: ({ candidates }) =>
        candidates.flatMap((node) => {
          const long = node.message.role === 'tool' && textSize(node.message) > thresholdChars
          const message = long && offload(node, { text: { head, tail } })
          return message ? [{ origin: node.origin, strategy: name, message }] : []
        }),
    })
  },
})
