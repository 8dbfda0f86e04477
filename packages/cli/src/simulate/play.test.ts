import { setTimeout } from 'node:timers/promises'
import { describe, expect, it, onTestFinished } from 'vitest'
import { verifyLog } from '#core'
import { createFoldback } from '#foldback'
import { history } from '../../../core/src/conformance/history.js'
import { play, repeatable } from './play.js'
import { scriptOf } from './script.js'

async function played(steps, options) {
  const { messages } = history().user('Read all of it, and tell me.').reads(steps, 1200)
  const entries = messages.map((message) => ({ kind: 'message', message }))
  const ctx = await createFoldback({ ...repeatable(), db: 'memory' })
  onTestFinished(() => ctx.dispose())
  const session = await ctx.sessions.open('a')
  const script = await scriptOf({ format: 'test', warnings: [], entries })
  return { session, score: await play(ctx, session, script, { limits: { window: 6000 }, ...options }) }
}

describe('playback', () => {
  it('is not held to the cap on summary calls, which goes by the clock', async () => {
    const { score } = await played(140, { summaryTokens: 100 })
    expect(score.summaryCalls).toBeGreaterThan(60)
  })

  it('gives the same score whether or not the event loop turns between steps', async () => {
    const options = { summaryTokens: 100, limits: { window: 12_000 } }
    const [hurried, slow] = [await played(20, options), await played(20, { ...options, onStep: () => setTimeout(1) })]
    expect(slow.score.summaryCalls).toBeGreaterThan(1)
    expect(hurried.score).toEqual(slow.score)
  })

  it('leaves a sound log of the whole transcript, and pays nothing for extractive summaries', async () => {
    const { session, score } = await played(20, { summaryTokens: null })
    expect(await session.originals()).toHaveLength(41)
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
    expect(score).toMatchObject({ summaryCalls: 0, overWindow: 0 })
    expect(score.passes).toBeGreaterThan(2)
  })
})
