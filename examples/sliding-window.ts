// A whole compaction engine. It only decides what goes; the lock, the log and recovery come from `session.compact`.
import type { CompactionEngine, CompactOptions, Session, Span, Trigger } from 'foldback/core'
import { classifyOverflow, definePlugin, stepsOf, userMessage } from 'foldback/core'
import { z } from 'zod'

export const SlidingWindowEngine = definePlugin({
  name: 'SlidingWindowEngine',
  needs: ['tokenMeter'],
  provides: ['compaction'],
  options: z.strictObject({ keepRatio: z.number().min(0).max(1).default(0.3) }),
  start(scope, { keepRatio }) {
    const meter = scope.get('tokenMeter')

    /** All but the newest steps that hold `ratio` of the budget. */
    function oldSpan({ state }: Session, ratio: number, ignore: readonly number[] = []): Span | undefined {
      const steps = stepsOf(state.nodes).filter(({ first }) => !ignore.includes(first.origin))
      const counter = meter.counter(state)
      let left = ratio * meter.limits(state.header).budget
      const cut = steps.findLastIndex(({ nodes }, index) => {
        left -= nodes.reduce((sum, { message }) => sum + counter.message(message), 0)
        return left < 0 && index < steps.length - 1
      })
      const [first, last] = [steps[0]?.first, steps[cut]?.nodes.at(-1)]
      return first && last && last.message.source !== 'checkpoint' ? { start: first.seq, end: last.seq } : undefined
    }

    async function slide(session: Session, trigger: Trigger, span: Span | undefined, options: CompactOptions = {}) {
      if (!span) return { trigger, outcome: 'skipped', code: 'nothing-to-compact', reason: 'nothing is old' } as const
      return session.compact({ ...options, trigger, planned: session.state }, ({ ref }) => {
        const text = `[Earlier messages were dropped; ref ${ref}]`
        const checkpoint = { span, message: userMessage(text, 'checkpoint'), summary: { text, summarizer: 'none' } }
        return { code: 'slid', reason: 'dropped the oldest steps', change: { checkpoint } }
      })
    }

    const engine: CompactionEngine = {
      compactNow: (session, options) => slide(session, 'manual', oldSpan(session, keepRatio, options?.ignore), options),
      compactRegion: (session, start, end, options) => slide(session, 'manual', { start, end }, options),
      compactIfNeeded(session, trigger, signal) {
        if (trigger === 'context-overflow') return slide(session, trigger, oldSpan(session, 0), { signal })
        const full = meter.measure(session.state) > 0.9 * meter.limits(session.state.header).budget
        return slide(session, trigger, full ? oldSpan(session, keepRatio) : undefined, { signal })
      },
    }
    scope.provide('compaction', engine)
    scope.on('agent/pre-step', ({ session, signal }) => engine.compactIfNeeded(session, 'pressure', signal), {
      order: 100,
    })
    scope.on('agent/request-error', async ({ session, error, signal }) => {
      if (classifyOverflow(error)) await engine.compactIfNeeded(session, 'context-overflow', signal)
    })
  },
})
