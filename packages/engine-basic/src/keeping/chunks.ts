// Cuts the known texts into chunks, and describes each by the features from which its chance of being needed is told.
import type { KeepView, PricedStep } from '#core'
import { type KnownText, knownTexts } from '../excerpts/known-texts.js'
import { isTelling, keyOf, type Line, type Passage } from '../excerpts/passages.js'
import { priorLedger } from '../ledger/schema.js'
import type { Features } from '../shared/chance.js'
import { fileEffects } from '../shared/file-effects.js'
import { isCheckpoint, isHuman, oldestFirst, textIn } from '../shared/steps.js'
import { EXCERPTS } from '../shared/tuning.js'
import type { CHUNK_WEIGHTS } from '../shared/weights.js'

export interface Chunk {
  readonly of: KnownText<PricedStep>
  readonly lines: readonly Line[]
  readonly features: Features<Exclude<keyof typeof CHUNK_WEIGHTS, 'bias'>>
}

/** Ranges of letters, since a Unicode property makes this several times slower. */
const WORD = /[A-Za-z_\u00c0-\u1fff\u3040-\ud7ff][\w\u00c0-\u1fff\u3040-\ud7ff]{3,}/g

function wordsIn(text: string): Set<string> {
  return new Set(text.match(WORD))
}

/** A chunk ends at a blank line if it can, so that it is a paragraph or a function rather than half of two. */
function cut({ lines }: Passage): Line[][] {
  const { least, most, chars } = EXCERPTS.chunk
  const chunks: Line[][] = []
  let size = 0
  for (const line of lines) {
    const last = chunks.at(-1) ?? []
    const isFull =
      last.length >= most || size + line.text.length > chars || (last.length >= least && !last.at(-1)?.text.trim())
    if (isFull || last.length === 0) {
      chunks.push([line])
      size = 0
    } else last.push(line)
    size += line.text.length
  }
  return chunks
}

/** The words of the newest messages and calls, each with a weight that falls with the age of the step that used it. */
function topicOf(steps: readonly PricedStep[]): Map<string, number> {
  const topic = new Map<string, number>()
  const recent = steps.slice(-EXCERPTS.topicSteps)
  for (const [index, step] of recent.entries())
    for (const word of wordsIn(textIn({ nodes: [step.first] }))) topic.set(word, (index + 1) / recent.length)
  return topic
}

/** The chunks that would leave with the steps on offer. */
export function chunksOf({ steps, staying, outcomeOf, state, focus = '' }: KeepView): Chunk[] {
  const all = oldestFirst([...steps, ...staying]).filter((step) => !isCheckpoint(step))
  const ledger = priorLedger(state?.nodes ?? [])
  const hiddenChanges = new Map(ledger.files.map(({ path, hiddenChange = -1 }) => [path, hiddenChange]))
  const offered = new Set(steps.map(({ first }) => first.origin))
  const shown = new Set(staying.flatMap((step) => textIn(step).split('\n').map(keyOf)))
  const pieces = knownTexts(all, outcomeOf, hiddenChanges).flatMap((of) =>
    of.passages.flatMap((passage) =>
      cut(passage).map((lines, index, around) => ({
        of,
        lines,
        near: around.slice(Math.max(0, index - 1), index + 2).flat(),
        isHead: passage.from === 1 && index === 0,
        words: wordsIn(lines.map(({ text }) => text).join('\n')),
      })),
    ),
  )

  const frequency = new Map<string, number>()
  for (const { words } of pieces) for (const word of words) frequency.set(word, (frequency.get(word) ?? 0) + 1)
  const said = topicOf(all)
  const asked = all.filter(isHuman).slice(-1).map(textIn).join()
  for (const word of wordsIn(`${asked.slice(0, EXCERPTS.topicChars)} ${focus}`)) said.set(word, 1)
  const sharedWith = (topic: ReadonlyMap<string, number>, words: ReadonlySet<string>): number => {
    let sum = 0
    for (const word of words) sum += (topic.get(word) ?? 0) / (frequency.get(word) ?? 1)
    return Math.log1p(4 * sum)
  }

  const now = all.at(-1)?.first.origin ?? 0
  const age = (origin: number): number => Math.log1p(Math.max(0, now - origin) / EXCERPTS.recentEvents)
  const lately = (origin: number): number => (origin < 0 ? 0 : Math.exp(-age(origin) / 2))
  const touchedAt = new Map<string, number>()
  const changedAt = new Map(hiddenChanges)
  for (const step of all)
    for (const { kind, path } of fileEffects(step, outcomeOf)) {
      touchedAt.set(path, step.first.origin)
      if (kind !== 'read') changedAt.set(path, Math.max(changedAt.get(path) ?? -1, step.first.origin))
    }
  const newest = (origins: readonly (number | undefined)[]): number => Math.max(-1, ...origins.map((at) => at ?? -1))

  return pieces.flatMap(({ of, lines, near, isHead, words }) => {
    const telling = lines.filter(({ text }) => isTelling(keyOf(text)))
    const leaving = telling.filter(({ text, seenAt }) => offered.has(seenAt) && !shown.has(keyOf(text)))
    if (leaving.length === 0) return []
    const seenAt = newest(lines.map((line) => line.seenAt))
    const features = {
      isFile: of.subject.kind === 'file' ? 1 : 0,
      showsFiles: of.paths.length > 0 ? 1 : 0,
      isHead: isHead ? 1 : 0,
      leavingLines: Math.log(leaving.length),
      viewLines: Math.log(Math.min(...lines.map(({ among }) => among))),
      age: age(seenAt),
      fileAge: age(newest([seenAt, ...of.paths.map((path) => touchedAt.get(path))])),
      fileChanged: lately(newest(of.paths.map((path) => changedAt.get(path)))),
      editedNear: lately(newest(near.map(({ editedAt }) => editedAt))),
      justSeen: Math.exp(-2 * age(seenAt)),
      sharesSaid: sharedWith(said, words),
    }
    return [{ of, lines, features }]
  })
}
