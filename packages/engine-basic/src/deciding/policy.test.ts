import { describe, expect, it } from 'vitest'
import { optionsSchema } from './options.js'
import { policyFor } from './policy.js'

const policy = (window, options = {}) => policyFor(optionsSchema.parse(options), {}, { window, budget: 0.875 * window })

describe('the default sizes', () => {
  it.each([4000, 16_000, 32_000, 64_000, 128_000, 200_000, 1_000_000])('stand in order at a window of %i', (window) => {
    const { retain, target, pruneTarget, threshold, budget } = policy(window)
    const sizes = [0, retain, target, pruneTarget, threshold, budget]
    expect([...new Set(sizes)].sort((a, b) => a - b)).toEqual(sizes)
  })

  it('hold pruning alone to a target that is given', () => {
    expect(policy(64_000, { targetTokens: 9000 })).toMatchObject({ target: 9000, pruneTarget: 9000 })
  })
})
