// Cuts the known texts into chunks, and describes each by the features from which its chance of being needed is told.
import { type KeepView, type Message, memoize, type PricedStep, type SessionState, seqOfRef } from '#core'
import { type KnownText, knownTexts } from '../excerpts/known-texts.js'
import { isTelling, keyOf, type Line, type Passage } from '../excerpts/passages.js'
import { priorLedger } from '../ledger/schema.js'
import type { Features } from '../shared/chance.js'
import { fileEffects } from '../shared/file-effects.js'
import { isCheckpoint, oldestFirst, textIn } from '../shared/steps.js'
import { EXCERPTS } from '../shared/tuning.js'
import type { CHUNK_WEIGHTS } from '../shared/weights.js'
import { closenessOf } from './topic.js'

type ChunkFeatures = Features<Exclude<keyof typeof CHUNK_WEIGHTS, 'bias'>>

export interface Chunk {
  readonly of: KnownText<PricedStep>
  readonly lines: readonly Line[]
  readonly text: string
  readonly features: ChunkFeatures
}

/** A chunk, before it is known which of its lines stay anyway. */
interface Piece extends Omit<Chunk, 'features'> {
  readonly telling: readonly { readonly key: string; readonly seenAt: number }[]
  readonly features: Omit<ChunkFeatures, 'leavingLines'>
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

function newest(origins: readonly (number | undefined)[]): number {
  return origins.reduce<number>((most, origin = -1) => Math.max(most, origin), -1)
}

function piecesOf(all: readonly PricedStep[], { outcomeOf, state, focus }: KeepView): Piece[] {
  const { files } = priorLedger(state?.nodes ?? [])
  const hiddenChanges = new Map(files.map(({ path, hiddenChange = -1 }) => [path, hiddenChange]))
  const cuts = knownTexts(all, outcomeOf, hiddenChanges).flatMap((of) =>
    of.passages.flatMap(cut).map((lines) => ({ of, lines, text: lines.map(({ text }) => text).join('\n') })),
  )
  const closeness = closenessOf(
    cuts.map(({ text }) => text),
    all,
    outcomeOf,
    focus,
  )
  const now = all.at(-1)?.first.origin ?? 0
  const age = (origin: number): number => Math.log1p(Math.max(0, now - origin) / EXCERPTS.recentEvents)
  const touchedAt = new Map(files.map(({ path, ref }) => [path, seqOfRef(ref)]))
  for (const step of all)
    for (const { path } of fileEffects(step, outcomeOf))
      touchedAt.set(path, newest([touchedAt.get(path), step.first.origin]))

  return cuts.map(({ of, lines, text }, index) => {
    const share = (has: (line: Line) => unknown): number => lines.filter(has).length / lines.length
    const seenAt = newest(lines.map(({ wasKept, seenAt }) => (wasKept ? undefined : seenAt)))
    const features = {
      isFile: of.subject.kind === 'file' ? 1 : 0,
      showsFiles: of.paths.length > 0 ? 1 : 0,
      written: share(({ editedAt }) => editedAt),
      wasKept: share(({ wasKept }) => wasKept),
      justSeen: seenAt < 0 ? 0 : Math.exp(-2 * age(seenAt)),
      fileAge: age(newest([seenAt, ...of.paths.map((path) => touchedAt.get(path))])),
      onTopic: Math.log1p(4 * (closeness[index] ?? 0)),
    }
    const telling = lines.map(({ text, seenAt }) => ({ key: keyOf(text), seenAt })).filter(({ key }) => isTelling(key))
    return { of, lines, text, telling, features }
  })
}

/** A cache, since a pass weighs several ranges of one surface. */
const known = new WeakMap<SessionState, { messages: Message[]; focus?: string | undefined; pieces: Piece[] }>()

function knownPieces(view: KeepView): Piece[] {
  const { steps, staying, state, focus } = view
  const all = oldestFirst([...steps, ...staying]).filter((step) => !isCheckpoint(step))
  const messages = all.flatMap(({ nodes }) => nodes.map(({ message }) => message))
  const last = state && known.get(state)
  const isSame =
    last?.messages.length === messages.length && last.messages.every((message, at) => message === messages[at])
  if (isSame && last.focus === focus) return last.pieces
  const pieces = piecesOf(all, view)
  if (state) known.set(state, { messages, focus, pieces })
  return pieces
}

const keysIn = memoize((message: Message): string[] =>
  textIn({ nodes: [{ seq: 0, origin: 0, message }] })
    .split('\n')
    .map(keyOf)
    .filter(isTelling),
)

/** The chunks that would leave with the steps on offer. Their hosts may be other objects than the view's steps. */
export function chunksOf(view: KeepView): Chunk[] {
  const { steps, staying, remains = [] } = view
  const offered = new Set(steps.map(({ first }) => first.origin))
  const shown = new Set(
    [...staying.flatMap(({ nodes }) => nodes), ...remains.map(({ first }) => first)].flatMap(({ message }) =>
      keysIn(message),
    ),
  )
  return knownPieces(view).flatMap(({ telling, features, ...piece }) => {
    const leaving = telling.filter(({ key, seenAt }) => offered.has(seenAt) && !shown.has(key))
    return leaving.length > 0 ? { ...piece, features: { ...features, leavingLines: Math.log(leaving.length) } } : []
  })
}
