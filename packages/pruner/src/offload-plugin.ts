import { z } from 'zod'
import { definePlugin } from '#core'
import { directoriesProjection } from '#effects'
import { PRESETS, type PresetName } from './presets.js'
import { type StrategyOptions, strategySchema } from './strategy.js'
import { prunerOf } from './strategy-pruner.js'

const presets = new Map<string, StrategyOptions>(Object.entries(PRESETS))

/** A preset's name or a strategy. It is no `z.union`, whose error would not say which field is wrong. */
const entrySchema = z
  .custom<PresetName | StrategyOptions>()
  .transform((entry, issues): StrategyOptions => {
    if (typeof entry !== 'string') return entry
    const preset = presets.get(entry)
    if (preset) return { name: entry, ...preset }
    issues.addIssue(`there is no preset "${entry}"; use one of ${[...presets.keys()].join(', ')}`)
    return z.NEVER
  })
  .pipe(strategySchema)

/** Runs strategies at each pass, in order. Each is a preset's name, or a method with its target and conditions. */
export const Offload = definePlugin({
  name: 'Offload',
  options: z.strictObject({ strategies: z.array(entrySchema).prefault(['superseded', 'long-arguments', 'old-media']) }),
  start(scope, { strategies }) {
    if (strategies.some(({ target }) => target === 'superseded')) scope.add('projection', directoriesProjection)
    for (const strategy of strategies) scope.add('pruner', prunerOf(strategy, scope))
  },
})
