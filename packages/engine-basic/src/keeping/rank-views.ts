import { type Block, type FileEffect, type OutcomeOf, originalText, parseJson, type Step } from '#core'
import { fileEffects } from '../shared/file-effects.js'
import { WORKING_SET } from '../shared/tuning.js'

/** A line's number in a listing, or its sign in a patch. */
const MARGIN = /^\s*\d+[\t→:|]|^[-+]/

function linesIn(texts: readonly string[]): string[] {
  return texts
    .flatMap((text) => text.split('\n'))
    .map((line) => line.replace(MARGIN, '').trim())
    .filter(({ length }) => length >= WORKING_SET.minLineChars)
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : []
}

/** A cache, since each pass ranks the same blocks several times. */
const knownLines = new WeakMap<Block, string[]>()

function linesOf(block: Block): string[] {
  const texts = (): string[] => {
    if (block.type === 'tool-call') return stringsIn(parseJson(block.arguments) ?? block.arguments)
    return block.type === 'text' ? [originalText(block)] : []
  }
  const lines = knownLines.get(block) ?? linesIn(texts())
  knownLines.set(block, lines)
  return lines
}

export interface RankedView<S> {
  readonly step: S
  /** 1 for a read that was made just now. */
  readonly score: number
}

/** The share of a step's lines that are not yet among `newer`, to which it adds them. */
function freshness({ exchanges }: Step, newer: Set<string>): number {
  const lines = new Set(
    exchanges.flatMap(({ call, result }) => [call, ...(result?.message.blocks ?? [])]).flatMap(linesOf),
  )
  const before = newer.size
  for (const line of lines) newer.add(line)
  return (newer.size - before + 1) / (lines.size + 1)
}

/**
 * The steps that show files, those most likely to be needed first. A step ranks high if it and its file were touched
 * lately, if the file is being changed, and if no newer step shows the same lines.
 */
export function rankViews<S extends Step>(steps: readonly S[], outcomeOf: OutcomeOf): RankedView<S>[] {
  const { weights, halfScoreAge } = WORKING_SET
  const now = steps.reduce((newest, { first }) => Math.max(newest, first.origin), 0)
  const views = steps
    .map((step) => ({ step, age: now - step.first.origin, effects: fileEffects(step, outcomeOf) }))
    .filter(({ effects }) => effects.length > 0)
    .sort((a, b) => a.age - b.age)
  const touches = views.flatMap(({ age, effects }) => effects.map((effect) => ({ ...effect, age })))
  const fileAges = new Map(touches.toReversed().map(({ path, age }) => [path, age]))
  const changed = new Set(touches.filter(({ kind }) => kind !== 'read').map(({ path }) => path))
  const weightOf = ({ kind, path }: FileEffect): number =>
    kind !== 'read' ? weights.change : changed.has(path) ? weights.readOfChangedFile : 1

  const newer = new Set<string>()
  return views
    .map(({ step, age, effects }) => {
      const recency = ({ path }: FileEffect): number =>
        1 / (1 + (age + (fileAges.get(path) ?? age)) / (2 * halfScoreAge))
      const best = effects.reduce((most, effect) => Math.max(most, weightOf(effect) * recency(effect)), 0)
      return { step, score: best * freshness(step, newer) ** 2 }
    })
    .sort((a, b) => b.score - a.score)
}
