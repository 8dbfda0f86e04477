import { callIn, type Event, isEvent, resultIn } from '#core'
import type { SummaryCall } from './report.js'

/** Collects the requests that a log records for summaries, answered or not. */
export class SummaryCalls {
  readonly all: SummaryCall[] = []
  readonly #bySeq = new Map<number, number>()
  #unclaimed: { index: number; seq: number }[] = []

  see(event: Event): void {
    const [call, result] = [callIn(event), resultIn(event)]
    if (call) this.#add(event, { model: call.model, outcome: 'unanswered' })
    else if (result) {
      const { call: seq, model, ...rest } = result
      const index = this.#bySeq.get(seq)
      if (index !== undefined) this.all[index] = { ...rest, model: model ?? this.all[index]?.model }
    } else if (isEvent(event, 'compaction/draft') || isEvent(event, 'compaction/summary')) {
      // Release 0.1.0 logged no calls, so in its sessions a summary stands for its call.
      const { recipe, draft, model, usage } = event.data
      if (this.#bySeq.size === 0 && recipe && !draft) this.#add(undefined, { model, usage, outcome: 'answered' })
    }
  }

  /** The calls from the event `since` on that no pass has claimed yet. */
  unclaimed(since: number): number[] {
    return this.#unclaimed.filter(({ seq }) => seq >= since).map(({ index }) => index)
  }

  claim(since: number): void {
    this.#unclaimed = this.#unclaimed.filter(({ seq }) => seq < since)
  }

  #add(event: Event | undefined, call: SummaryCall): void {
    const index = this.all.push(call) - 1
    if (event) this.#bySeq.set(event.seq, index)
    this.#unclaimed.push({ index, seq: event?.seq ?? 0 })
  }
}
