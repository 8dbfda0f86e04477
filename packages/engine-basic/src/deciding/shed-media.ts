import { memoize, type Node, offload, type Prune, type SessionState, unseenNodes, userMessage } from '#core'
import { FEW_PICTURES } from '#dialects'
import { MEDIA } from '../shared/tuning.js'
import type { Bounds } from './learned-limits.js'
import { type Attachment, amountOf, loadOf, TOTALS, WEIGHTS } from './load.js'
import { type PassInput, shortenable } from './pass-input.js'

type Weigh = (attachment: Attachment) => number

/** Chooses the pictures and files that leave a request: the oldest first, and so those that the model has seen. */
class Shedding {
  readonly #gone = new Set<Attachment>()
  readonly #all: readonly Attachment[]
  readonly #movable: ReadonlySet<number>
  readonly #unseen: ReadonlySet<Node>
  readonly textBytes: number

  constructor(input: PassInput, state: SessionState, sparesUnseen = false) {
    const load = loadOf(state)
    this.#all = load.attachments
    this.textBytes = load.textBytes
    this.#unseen = new Set(unseenNodes(state))
    const movable = shortenable(input, state).filter((node) => !(sparesUnseen && this.#unseen.has(node)))
    this.#movable = new Set(movable.map(({ origin }) => origin))
  }

  get #staying(): Attachment[] {
    return this.#all.filter((attachment) => !this.#gone.has(attachment))
  }

  #candidates(weigh: Weigh): Attachment[] {
    return this.#staying.filter((attachment) => this.#movable.has(attachment.node.origin) && weigh(attachment) > 0)
  }

  total(weigh: Weigh): number {
    return this.#staying.reduce((sum, attachment) => sum + weigh(attachment), 0)
  }

  /** Those that could not be sent even alone go whatever their age, so that no other goes in vain. */
  eachOver(limit: number, weigh: Weigh): void {
    for (const attachment of this.#candidates(weigh)) if (weigh(attachment) > limit) this.#gone.add(attachment)
  }

  /** Seen ones go until the total is at `goal`, which leaves room for the next steps. Unseen ones go only to meet `limit`. */
  downTo(limit: number, goal: number, weigh: Weigh): void {
    let total = this.total(weigh)
    for (const attachment of this.#candidates(weigh)) {
      if (total <= (this.#unseen.has(attachment.node) ? limit : goal)) return
      this.#gone.add(attachment)
      total -= weigh(attachment)
    }
  }

  /** Large pictures are taken only among few, so either they go or the oldest do, whichever loses less. */
  amongMany(edge: number, share: number): void {
    const isBroken = (): boolean => amountOf({ attachments: this.#staying, textBytes: 0 }, 'edgeAmongMany') > edge
    const surplus = (): number => this.total(WEIGHTS.pictures) - FEW_PICTURES
    if (!isBroken()) return
    const large = this.#candidates(WEIGHTS.pictureEdge).filter((attachment) => attachment.edge > edge)
    const hasUnseen = large.some(({ node }) => this.#unseen.has(node))
    if (hasUnseen) this.downTo(Infinity, share * FEW_PICTURES, WEIGHTS.pictures)
    if (isBroken() && large.filter((attachment) => !this.#gone.has(attachment)).length <= surplus())
      this.eachOver(edge, WEIGHTS.pictureEdge)
    if (isBroken()) this.downTo(FEW_PICTURES, share * FEW_PICTURES, WEIGHTS.pictures)
  }

  prunes(): Prune[] {
    const positions = new Map<Node, Set<number>>()
    for (const { node, position } of this.#gone) positions.set(node, (positions.get(node) ?? new Set()).add(position))
    return [...positions].flatMap(([node, blocks]) => {
      const message = offload(node, { blocks })
      return message ? [{ origin: node.origin, message, strategy: 'drop-media' }] : []
    })
  }
}

/** The prunes that bring a request's pictures and files within `limits`. */
export function shedMedia(input: PassInput, { limits, sparesUnseen }: Bounds): Prune[] {
  const share = MEDIA.shareAfter
  const shedding = new Shedding(input, input.state, sparesUnseen)
  const { bytes = Infinity } = limits
  const room = { ...limits, bytes: bytes - Math.min(shedding.textBytes, MEDIA.claim * bytes) }
  for (const measure of ['pictureBytes', 'pictureEdge', 'pages', 'picturesAndPages', 'bytes'] as const)
    shedding.eachOver(limits[measure] ?? Infinity, WEIGHTS[measure])
  shedding.amongMany(limits.edgeAmongMany ?? Infinity, share)
  for (const measure of TOTALS) {
    const limit = room[measure] ?? Infinity
    const total = shedding.total(WEIGHTS[measure])
    const isOver = measure === 'bytes' ? total + shedding.textBytes > bytes : total > limit
    if (isOver) shedding.downTo(limit, share * limit, WEIGHTS[measure])
  }
  return shedding.prunes()
}

/**
 * The prunes that free `wanted` tokens from the pictures and files of `state`; from unseen ones, only `needed`.
 * `room` is what all messages may take.
 */
export function shedMediaTokens(
  input: PassInput,
  state: SessionState,
  { wanted, needed, room }: Record<'wanted' | 'needed' | 'room', number>,
): Prune[] {
  const { counter } = input
  const framing = counter.message(userMessage([]))
  const weigh: Weigh = memoize(({ block }: Attachment) => counter.message(userMessage([block])) - framing)
  const shedding = new Shedding(input, state)
  const total = shedding.total(weigh)
  const claim = MEDIA.claim * room
  shedding.downTo(Math.max(total - needed, claim), Math.max(total - wanted, claim), weigh)
  return shedding.prunes()
}
