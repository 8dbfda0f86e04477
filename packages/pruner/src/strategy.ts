import { z } from 'zod'
import { count } from '#core'

const METHODS = ['truncate', 'drop', 'summarize'] as const
const targetSchema = z.enum([
  'tool-results',
  'tool-arguments',
  'user-text',
  'assistant-text',
  'media',
  'messages',
  'superseded',
])

export type TargetName = z.infer<typeof targetSchema>

/** Targets that do not take every method. */
const ONLY_METHODS: Partial<Record<TargetName, readonly (typeof METHODS)[number][]>> = {
  'tool-arguments': ['truncate', 'drop'],
  media: ['drop'],
  superseded: ['drop'],
}

export const toolNamesSchema = z.array(z.string()).optional()

export const strategySchema = z
  .strictObject({
    /** What the log calls it. By default, its method and target. */
    name: z.string().min(1).optional(),
    method: z.enum(METHODS),
    target: targetSchema,
    includeTools: toolNamesSchema,
    excludeTools: toolNamesSchema,
    /** Only where the target holds more than this many code points. */
    overChars: count.optional(),
    /** Only messages of more than this many tokens. */
    overTokens: count.optional(),
    /** Only in a pass that finds the window at least this full. */
    minUtilization: z.number().min(0).max(1).default(0),
    /** How many of the newest messages with this target stay whole. */
    keepNewest: count.default(0),
    /** The code points that `truncate` leaves. A summary gets as much room. */
    headChars: count.default(1024),
    tailChars: count.default(256),
  })
  .superRefine(({ method, target, includeTools, excludeTools }, issues) => {
    const methods = ONLY_METHODS[target] ?? METHODS
    if (!methods.includes(method)) issues.addIssue(`the target ${target} takes only ${methods.join(' or ')}`)
    if (target === 'user-text' && (includeTools ?? excludeTools)) issues.addIssue('user-text belongs to no tool')
  })

export type Strategy = z.output<typeof strategySchema>
export type StrategyOptions = z.input<typeof strategySchema>
