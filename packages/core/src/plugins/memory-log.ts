import { z } from 'zod'
import { MemoryEventLog } from '../log/memory-log.js'
import { definePlugin } from './plugin.js'

/** A log that lasts as long as its context. */
export const MemoryLog = definePlugin({
  name: 'MemoryLog',
  provides: ['log'],
  options: z.strictObject({}),
  start: (scope) => scope.provide('log', new MemoryEventLog()),
})
