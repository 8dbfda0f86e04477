// Fits the weights of engine-basic/src/shared/weights.ts. It plays the transcripts that are not held out, notes what
// each pass could keep, and labels that by what the recorded agent went on to use.
import { z } from 'zod'
import { play, repeatable } from '#cli'
import { definePlugin, type KeepView, textOf } from '#core'
import { candidatesIn, chunksOf, featuresOf, namesIn, textIn } from '#engine-basic'
import { createFoldback } from '#foldback'
import { type Example, fitLogistic } from './logistic.js'
import { isFitted, type Recording, recordingsIn } from './recordings.js'

const WINDOWS = [40_000, 90_000]
/** How many steps ahead a need counts, and after how many it counts for 1/e. */
const HORIZON = 100
const DECAY = 50
/** How many steps must lie between two views that are learned from. */
const SPACING = 8

/** Each text that a call from step `from` on needs, and that neither stays nor arrives again before it. A call needs all its texts, so they share its weight. */
function unmet(
  { script, needs }: Recording,
  from: number,
  view: KeepView,
  kind: 'edits' | 'names',
): { text: string; weight: number }[] {
  const visible = view.staying.map(textIn)
  return script.cues.slice(from, from + HORIZON).flatMap(({ arrived, reply }, index) => {
    visible.push(...arrived.map(textOf))
    const missing = (needs[from + index]?.[kind] ?? []).flatMap((texts) =>
      [...new Set(texts)]
        .filter((text) => !visible.some((shown) => shown.includes(text)))
        .map((text, _, { length }) => ({ text, weight: Math.exp(-index / DECAY) / length })),
    )
    visible.push(textIn({ nodes: [{ seq: 0, origin: 0, message: reply }] }))
    return missing
  })
}

const examples = { chunks: [] as Example[], facts: [] as Example[] }

function learnFrom(recording: Recording, step: number, view: KeepView): void {
  const chunks = chunksOf(view).map((chunk) => ({ ...chunk, label: 0 }))
  for (const { text, weight } of unmet(recording, step, view, 'edits')) {
    const holding = chunks.filter((chunk) => chunk.text.includes(text))
    for (const chunk of holding) chunk.label += weight / holding.length
  }
  for (const { features, label } of chunks) examples.chunks.push({ features, label: Math.min(1, label) })

  const names = new Map(
    unmet(recording, step, view, 'names')
      .map(({ text, weight }) => [text, weight] as const)
      .reverse(),
  )
  const stays = new Set(view.staying.map(textIn).flatMap(namesIn))
  const checkpoints = view.state?.nodes.filter(({ message }) => message.source === 'checkpoint') ?? []
  const steps = [...checkpoints.map((first) => ({ first, nodes: [first], exchanges: [] })), ...view.steps]
  for (const fact of candidatesIn(steps, view.outcomeOf)) {
    if (stays.has(fact.name)) continue
    examples.facts.push({ features: featuresOf(fact, view.state?.head ?? 0), label: names.get(fact.name) ?? 0 })
  }
}

async function observe(recording: Recording, window: number): Promise<void> {
  const views = new Map<number, KeepView>()
  let step = 0
  const observer = definePlugin({
    name: 'Observer',
    options: z.strictObject({}),
    start(scope) {
      const choose = (view: KeepView): [] => {
        // A pass's first view is the one that no pruner has touched.
        if (!views.has(step)) views.set(step, view)
        return []
      }
      scope.add('keepRule', { name: 'observer', order: 99, budget: () => 0, choose })
    },
  })
  const ctx = await createFoldback({ ...repeatable({ draftAhead: false }), db: 'memory' })
  await ctx.plugin(observer)
  const { script, needs } = recording
  await play(ctx, await ctx.sessions.open('fit'), script, { limits: { window }, needs, onStep: () => void step++ })
  await ctx.dispose()
  let learnedAt = -SPACING
  for (const [at, view] of views) {
    if (at - learnedAt < SPACING) continue
    learnFrom(recording, at, view)
    learnedAt = at
  }
}

const [folder] = process.argv.slice(2)
if (!folder) throw new Error('give a folder of transcripts')
for (const recording of (await recordingsIn(folder)).filter(isFitted))
  for (const window of WINDOWS) await observe(recording, window)
console.log('CHUNK_WEIGHTS =', fitLogistic(examples.chunks))
console.log('FACT_WEIGHTS =', fitLogistic(examples.facts))
