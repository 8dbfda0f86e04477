import { expect, it } from 'vitest'
import { SlidingWindowEngine } from '../../../examples/sliding-window.js'
import { createFoldback } from './create.js'

it('leaves room for an engine of your own with `engine: false`', async () => {
  const ctx = await createFoldback({ db: 'memory', engine: false })
  expect(ctx.optional('compaction')).toBeUndefined()
  await ctx.plugin(SlidingWindowEngine)
  expect(ctx.compaction.compactNow).toBeTypeOf('function')
  await ctx.dispose()
})
