import { definePlugin } from '#core'
import { summaryCalls } from './calls.js'
import { Engine } from './engine.js'
import { optionsSchema } from './options.js'
import { DraftPreviews } from './previews.js'
import { Setting } from './setting.js'

/** After the hooks that shorten or compact for reasons of their own, since those may relieve the pressure. */
const HOOK_ORDER = 100

/** Keeps each request inside its window: it prunes first, and summarizes only if that is not enough. */
export const BasicCompactionEngine = definePlugin({
  name: 'BasicCompactionEngine',
  needs: ['tokenMeter'],
  provides: ['compaction', 'summarizer', 'previews'],
  options: optionsSchema,
  start(scope, options) {
    const setting = new Setting(scope, options)
    const engine = new Engine(setting)
    scope.add('projection', summaryCalls)
    scope.provide('compaction', engine)
    scope.provide('previews', new DraftPreviews(setting))
    scope.provide('summarizer', {
      get name() {
        return setting.summarizer.name
      },
      get free() {
        return setting.summarizer.free
      },
      summarize: (request) => setting.summarizer.summarize(request),
    })
    scope.onDispose(() => engine.drafting.allFinished())
    if (!options.auto) return
    scope.on('agent/pre-step', (event) => engine.beforeStep(event), { order: HOOK_ORDER })
    scope.on('agent/request-error', (event) => engine.afterError(event), { order: HOOK_ORDER })
  },
})
