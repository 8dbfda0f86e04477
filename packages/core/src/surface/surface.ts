import { FoldbackError } from '../model/errors.js'
import type { MessageEvent, Replace } from '../model/events.js'
import { type Message, toolCalls } from '../model/message.js'
import { type Node, openCalls, type Step, stepsOf } from '../model/pairing.js'
import { placeholderRef } from '../shorten/placeholder.js'

/** A call that has no result yet. `step` is the origin of the message that made it. */
export interface OpenCall {
  readonly step: number
  readonly id: string
}

/** What the model sees. */
export interface Surface {
  readonly nodes: readonly Node[]
  /** Oldest step first. */
  readonly open: readonly OpenCall[]
}

/** A span of positions on the surface, named by the seqs at its ends, and the seqs in it that stay. */
export type Span = Pick<Replace, 'start' | 'end' | 'keep'>

export function nodeOf({ seq, data, surfaceOp }: MessageEvent): Node {
  return { seq, origin: surfaceOp === 'append' ? seq : (surfaceOp.origin ?? seq), message: data }
}

export function surfaceOf(nodes: readonly Node[]): Surface {
  const open = stepsOf(nodes).flatMap((step) => openCalls(step).map(({ id }) => ({ step: step.first.origin, id })))
  return { nodes, open }
}

/** The nodes after the last reply, which no model has read yet. */
export function unseenNodes({ nodes }: Surface): readonly Node[] {
  return nodes.slice(nodes.findLastIndex(({ message }) => message.role === 'assistant') + 1)
}

function invalid(cause: string): FoldbackError {
  return new FoldbackError('invalid-event', cause)
}

/** The steps from the one that begins at `start` to the one that ends at `end`. */
export function stepsInSpan(nodes: readonly Node[], { start, end }: Span): Step[] {
  const missing = [start, end].find((seq) => !nodes.some((node) => node.seq === seq))
  if (missing !== undefined) throw invalid(`node ${missing} is not on the surface`)
  const steps = stepsOf(nodes)
  const from = steps.findIndex((step) => step.first.seq === start)
  const to = steps.findIndex((step) => step.nodes.at(-1)?.seq === end)
  if (from < 0 || to < 0) throw invalid(`a cut at node ${from < 0 ? start : end} would part a call from its result`)
  if (to < from) throw invalid(`node ${end} stands before node ${start}`)
  return steps.slice(from, to + 1)
}

function pairingOf(message: Message): string {
  const ids = message.role === 'tool' ? [message.callId] : toolCalls(message).map(({ id }) => id)
  return JSON.stringify([message.role, ids])
}

/** A surface under edit. It works on its own copy, so that a batch of any length costs one copy. */
export class SurfaceEditor implements Surface {
  nodes: Node[]
  open: OpenCall[]
  /** The position of the last shortened node. A batch shortens nodes in order, so the next search starts here. */
  #cursor = 0

  constructor({ nodes, open }: Surface) {
    this.nodes = [...nodes]
    this.open = [...open]
  }

  /** Adds a node at the end, or, if it is a result, to the nearest step that waits for it. */
  append(node: Node): void {
    const { message } = node
    const waiting = message.role === 'tool' ? this.open.findLastIndex(({ id }) => id === message.callId) : -1
    const [call] = waiting < 0 ? [] : this.open.splice(waiting, 1)
    if (call) {
      const position = this.nodes.findLastIndex(({ origin }) => origin === call.step)
      // Pairing the step anew for each result would take cubic time in a batch of very many calls.
      const calls = this.nodes.slice(position, position + 1).flatMap((first) => toolCalls(first.message))
      const unanswered = this.open.filter(({ step }) => step === call.step)
      this.nodes.splice(position + calls.length - unanswered.length, 0, node)
      return
    }
    this.nodes.push(node)
    for (const { id } of toolCalls(message)) this.open.push({ step: node.origin, id })
  }

  /** Puts a shortened copy in the place of its node, and returns that position. */
  shorten(copy: Node, { start, end, keep }: Span, pins: readonly number[]): number {
    const ahead = this.#find(start, this.#cursor)
    const position = ahead < 0 ? this.#find(start, 0) : ahead
    const node = this.nodes[position]
    if (!node) throw invalid(`node ${start} is not on the surface`)
    if (end !== start || keep || node.origin !== copy.origin) throw invalid(`it is not a copy of node ${start} alone`)
    if (pairingOf(node.message) !== pairingOf(copy.message))
      throw invalid(`it changes the role or calls of node ${start}`)
    if (!placeholderRef(copy.message)) throw invalid(`it shortens node ${start} and leaves no ref`)
    if (pins.includes(node.origin)) throw invalid(`node ${start} is pinned`)
    this.nodes[position] = copy
    this.#cursor = position
    return position
  }

  /** Shadows a span with a checkpoint. */
  replace(checkpoint: Node, span: Span, pins: readonly number[]): void {
    if (checkpoint.message.role !== 'user') throw invalid('only a user message can replace a span')
    const steps = stepsInSpan(this.nodes, span)
    const keep = new Set(span.keep)
    const kept = steps.filter((step) => step.nodes.every(({ seq }) => keep.has(seq))).flatMap((step) => step.nodes)
    if (kept.length !== keep.size) throw invalid('what it keeps is not whole steps of its span')
    const covered = steps.flatMap((step) => step.nodes)
    const pinned = covered.find(({ seq, origin }) => !keep.has(seq) && pins.includes(origin))
    if (pinned) throw invalid(`node ${pinned.seq} is pinned`)

    const from = this.#find(span.start, 0)
    // The checkpoint follows the kept steps, unless the request would then not open with a user's message.
    const leads = from === 0 && kept[0]?.message.role !== 'user'
    const middle = leads ? [checkpoint, ...kept] : [...kept, checkpoint]
    this.reset([...this.nodes.slice(0, from), ...middle, ...this.nodes.slice(from + covered.length)])
  }

  reset(nodes: Node[]): void {
    this.nodes = nodes
    this.open = [...surfaceOf(nodes).open]
  }

  #find(seq: number, from: number): number {
    for (let position = from; position < this.nodes.length; position++) {
      if (this.nodes[position]?.seq === seq) return position
    }
    return -1
  }
}
