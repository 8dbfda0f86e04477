import { type Event, isEvent, isMessageEvent } from '../model/events.js'
import type { Block } from '../model/message.js'

const SNAPSHOT_EVERY = 256
/** Fewer events than that are worth a snapshot too, if they hold this many characters. */
const HEAVY = 256 * 1024
/** About what a snapshot takes for each thing that it lists, in characters, many times over. */
const WEIGHT_PER_ITEM = 512

function lengthOf(block: Block): number {
  if (block.type === 'media') return block.data?.length ?? 0
  if (block.type === 'opaque') return JSON.stringify(block.value)?.length ?? 0
  return block.type === 'tool-call' ? block.arguments.length : block.text.length
}

function weightOf(event: Event): number {
  if (isEvent(event, 'request/header') || isEvent(event, 'compaction/summary')) return JSON.stringify(event.data).length
  const blocks: readonly Block[] = isMessageEvent(event) ? event.data.blocks : []
  return blocks.reduce((sum, block) => sum + lengthOf(block), 0)
}

/** The events since a snapshot: what a new process would have to read. */
export class Backlog {
  #events = 0
  #weight = 0

  /** `after` is the snapshot's head. */
  constructor(readonly after = -1) {}

  add(events: readonly Event[]): void {
    for (const event of events) {
      if (event.seq <= this.after) continue
      this.#events++
      this.#weight += weightOf(event)
    }
  }

  /** A snapshot costs as much as it has `items`, so long ones are saved less often. */
  isLong(items: number): boolean {
    return this.#events >= Math.max(SNAPSHOT_EVERY, items / 4)
  }

  isHeavy(items: number): boolean {
    return this.#weight >= Math.max(HEAVY, items * WEIGHT_PER_ITEM)
  }
}
