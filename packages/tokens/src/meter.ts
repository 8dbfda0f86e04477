import { z } from 'zod'
import { definePlugin, type SessionState, settled } from '#core'
import { PlainCounter } from './counter.js'
import { limitsOf } from './models.js'

/** Provides `ctx.tokenMeter`. */
export const TiktokenMeter = definePlugin({
  name: 'TiktokenMeter',
  provides: ['tokenMeter'],
  options: z.strictObject({}),
  start(scope) {
    const counter = new PlainCounter('o200k_base')
    const measure = (state: SessionState): number =>
      settled(state).nodes.reduce((sum, { message }) => sum + counter.message(message), counter.header(state.header))
    scope.provide('tokenMeter', { limits: limitsOf, counter: () => counter, measure })
  },
})
