import { type Event, isEvent, isFields, isTextBlock, resultIn, type SessionInfo, type UserMessage } from '#core'
import { CALL_EVENT, type CallFigures, savingsOf } from '#gateway'
import type { Totals } from './report.js'

const TITLE_CHARS = 160

/** Harnesses put their own context beside the user's words, in blocks that open with a tag. */
function titleOf({ blocks }: UserMessage): string | undefined {
  const texts = blocks.filter(isTextBlock).map(({ text }) => text.trim())
  return (texts.find((text) => /^[^<]/.test(text)) ?? texts[0])?.slice(0, TITLE_CHARS).toWellFormed()
}

export function figuresIn({ type, data }: Event): CallFigures | undefined {
  // Only the gateway writes this type.
  return type === CALL_EVENT && isFields(data) ? (data as unknown as CallFigures) : undefined
}

/** Adds up a session from its events alone, with no fold and no counting of tokens, so that a list can afford it. */
export class Tally {
  readonly #inherited: number
  readonly #calls: CallFigures[] = []
  /** The seqs at which the passes that stand began. */
  readonly #passes = new Set<number>()
  #start = -1
  #steps = 0
  #title: string | undefined
  #model: string | undefined

  constructor(parent: SessionInfo['parent']) {
    this.#inherited = parent?.at ?? -1
  }

  see(event: Event): void {
    if (isEvent(event, 'request/header')) this.#model = event.data.model
    else if (isEvent(event, 'assistant/message') && event.surfaceOp === 'append') this.#steps++
    else if (isEvent(event, 'compaction/start')) this.#start = event.seq
    else if (isEvent(event, 'compaction/end') && event.data.outcome === 'committed') this.#passes.add(this.#start)
    else if (isEvent(event, 'surface/revert') && event.data.later === 'keep') this.#passes.delete(event.data.to + 1)
    else if (isEvent(event, 'user/message') && event.data.source === 'human') {
      this.#title ||= titleOf(event.data)
    } else if (event.seq > this.#inherited) {
      const [figures, summary] = [figuresIn(event), resultIn(event)]
      if (figures) this.#calls.push(figures)
      else if (summary) this.#calls.push({ purpose: 'summary', usage: summary.usage })
    }
  }

  get totals(): Totals {
    const shadow = this.#calls.some((call) => call.shadow)
    // A shadow is charged an estimate for each summary, so one that it really wrote is not counted again.
    const { calls, inputTokens, cost } = savingsOf(this.#calls.filter((call) => !shadow || call.shadow))
    return {
      title: this.#title,
      model: this.#model,
      steps: this.#steps,
      compactions: this.#passes.size,
      savings: calls > 0 ? { shadow, inputTokens, cost } : undefined,
    }
  }
}
