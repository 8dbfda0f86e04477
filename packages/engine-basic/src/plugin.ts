import { definePlugin } from '#core'
import { directoriesProjection } from '#effects'
import { learnedLimits } from './deciding/learned-limits.js'
import { optionsSchema } from './deciding/options.js'
import { Dependencies } from './running/dependencies.js'
import { Engine } from './running/engine.js'
import { DraftPreviews } from './running/previews.js'
import { sharedSummarizer } from './running/shared-summarizer.js'
import { summaryCalls } from './summarizing/calls.js'

/** After the hooks that shorten or compact for reasons of their own, since those may relieve the pressure. */
const HOOK_ORDER = 100

/** Keeps each request inside its window: it prunes first, and summarizes only if that is not enough. */
export const BasicCompactionEngine = definePlugin({
  name: 'BasicCompactionEngine',
  needs: ['tokenMeter'],
  provides: ['compaction', 'summarizer', 'previews'],
  options: optionsSchema,
  start(scope, options) {
    const deps = new Dependencies(scope, options)
    const engine = new Engine(deps)
    scope.add('projection', summaryCalls)
    scope.add('projection', directoriesProjection)
    scope.add('projection', learnedLimits)
    scope.provide('compaction', engine)
    scope.provide('previews', new DraftPreviews(deps))
    scope.provide('summarizer', sharedSummarizer(deps))
    scope.onDispose(() => engine.drafting.allFinished())
    if (!options.auto) return
    scope.on('agent/pre-step', (event) => engine.beforeStep(event), { order: HOOK_ORDER })
    scope.on('agent/request-error', (event) => engine.afterError(event), { order: HOOK_ORDER })
  },
})
