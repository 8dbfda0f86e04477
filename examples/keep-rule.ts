// A keep rule as a plugin: the output of commands that still fail stays in the request, word for word.
// Install it with `await ctx.plugin(KeepFailures)`.
import { definePlugin, type KeepRule, type OutcomeOf, type PricedStep } from 'foldback'
import { z } from 'zod'

/** For each command whose last run failed, the step of that run. Newest first. */
function openFailures(steps: readonly PricedStep[], outcomeOf: OutcomeOf): PricedStep[] {
  const seen = new Set<string>()
  const failures = new Set<PricedStep>()
  for (const step of steps.toSorted((a, b) => b.first.origin - a.first.origin)) {
    for (const { effects, status } of step.exchanges.map(outcomeOf).reverse()) {
      const run = effects.find((effect) => effect.kind === 'run')
      if (!run || status === 'unknown' || seen.has(run.command)) continue
      seen.add(run.command)
      if (status === 'failed') failures.add(step)
    }
  }
  return [...failures]
}

export const KeepFailures = definePlugin({
  name: 'KeepFailures',
  options: z.strictObject({ ratio: z.number().min(0).max(1).default(0.05) }),
  start(scope, { ratio }) {
    const rule: KeepRule = {
      name: 'open-failures',
      budget: (window) => ratio * window,
      // A later run may be among the steps that stay anyway, so those are read too, but not chosen.
      choose: ({ steps, staying, outcomeOf }) =>
        openFailures([...steps, ...staying], outcomeOf).filter((step) => steps.includes(step)),
    }
    scope.add('keepRule', rule)
  },
})
