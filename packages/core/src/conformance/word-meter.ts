import { z } from 'zod'
import { definePlugin } from '../plugins/plugin.js'
import type { Counter } from '../seams/meter.js'

const words = (text: string): number => text.match(/\S{1,8}/g)?.length ?? 0

const counter: Counter = {
  encoding: 'words',
  text: words,
  message: ({ blocks }) =>
    blocks.reduce((sum, block) => sum + words('text' in block ? block.text : JSON.stringify(block)), 1),
  header: ({ system = '', tools = [] }) => words(JSON.stringify([system, tools])),
}

/** A meter for tests, which counts words and reserves nothing. */
export const WordMeter = definePlugin({
  name: 'WordMeter',
  provides: ['tokenMeter'],
  options: z.strictObject({}),
  start: (scope) =>
    scope.provide('tokenMeter', {
      limits({ window = Number.MAX_SAFE_INTEGER, learnedWindow = window }) {
        return { window: Math.min(window, learnedWindow), budget: Math.min(window, learnedWindow) }
      },
      counter: () => counter,
      measure: ({ header, nodes }) =>
        nodes.reduce((sum, { message }) => sum + counter.message(message), counter.header(header)),
    }),
})
