// Fits the weights of engine-basic/src/shared/weights.ts. It plays the transcripts that are not held out, notes what
// each pass could keep, and labels that by what the recorded agent went on to use.
import { z } from 'zod'
import { play, repeatable } from '#cli'
import { definePlugin, type KeepView, textOf } from '#core'
import { candidatesIn, chunksOf, featuresOf, namesIn, textIn } from '#engine-basic'
import { createFoldback } from '#foldback'
import { type Example, fitLogistic } from './logistic.js'
import { isFitted, type Recording, recordingsIn } from './recordings.js'

const WINDOWS = [40_000, 80_000]
/** How many steps ahead a need counts, and how many must lie between two views that are learned from. */
const HORIZON = 60
const SPACING = 8
/** A chunk that shows a name which a call needs is worth this share of one that an edit needs. */
const NAME_WORTH = 0.005

/** For each call from step `from` on, what it needs that neither stays nor arrives again before it. */
function unmet({ script, needs }: Recording, from: number, view: KeepView, kind: 'edits' | 'names'): string[][] {
  const visible = view.staying.map(textIn)
  return script.cues.slice(from, from + HORIZON).flatMap(({ arrived, reply }, index) => {
    visible.push(...arrived.map(textOf))
    const missing = (needs[from + index]?.[kind] ?? []).map((texts) =>
      texts.filter((text) => !visible.some((shown) => shown.includes(text))),
    )
    visible.push(textIn({ nodes: [{ seq: 0, origin: 0, message: reply }] }))
    return missing
  })
}

const examples = { chunks: [] as Example[], facts: [] as Example[] }

function learnFrom(recording: Recording, step: number, view: KeepView): void {
  const edits = unmet(recording, step, view, 'edits')
  const names = [...new Set(unmet(recording, step, view, 'names').flat())]
  for (const { lines, features } of chunksOf(view)) {
    const text = lines.map((line) => line.text).join('\n')
    // An edit needs all its lines, so a chunk earns the share of them that it holds.
    const shares = edits.map((needed) => needed.filter((line) => text.includes(line)).length / (needed.length || 1))
    const named = names.some((name) => text.includes(name)) ? NAME_WORTH : 0
    examples.chunks.push({
      features,
      label: Math.min(
        1,
        shares.reduce((sum, share) => sum + share, named),
      ),
    })
  }
  const stays = new Set(view.staying.map(textIn).flatMap(namesIn))
  const checkpoints = view.state?.nodes.filter(({ message }) => message.source === 'checkpoint') ?? []
  const steps = [...checkpoints.map((first) => ({ first, nodes: [first], exchanges: [] })), ...view.steps]
  for (const fact of candidatesIn(steps, view.outcomeOf)) {
    if (stays.has(fact.name)) continue
    examples.facts.push({ features: featuresOf(fact, view.state?.head ?? 0), label: names.includes(fact.name) ? 1 : 0 })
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
