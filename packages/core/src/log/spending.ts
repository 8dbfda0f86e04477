import type { Abortable } from '../base/waiting.js'
import { CUT_OFF, type Event, isEvent } from '../model/events.js'
import type { Usage } from '../model/message.js'
import { callIn, resultIn } from '../model/summary-calls.js'
import type { LogReader } from './replay.js'

/** One request to a model, as far as a log knows of it. */
export interface Spending {
  readonly by: 'agent' | 'foldback'
  readonly seq: number
  readonly time: number
  /** The model that answered, and then the one that was asked for, which may be an alias of it. */
  readonly models: readonly string[]
  /** Missing if the request failed or was cut off, or if its provider reported none. */
  readonly usage?: Usage | undefined
}

function spent(by: Spending['by'], { seq, time }: Event, usage: Usage | undefined, ...models: (string | undefined)[]) {
  return { by, seq, time, usage, models: models.flatMap((model) => model ?? []) }
}

function figuresOf(usage: Usage | undefined): string {
  return `${usage?.input} ${usage?.output}`
}

/** Every request that a log records, on any branch: a reply that was taken back was paid for all the same. */
export async function* spendingIn(log: LogReader, options: Abortable): AsyncIterable<Spending> {
  const unanswered = new Map<number, Spending>()
  let asked: string | undefined
  /** A summary repeats the figures of its call. One with other figures is from 0.1.0, which logged no calls. */
  const answered = new Set<string>()
  for await (const page of log.read(options)) {
    for (const event of page) {
      const [call, result] = [callIn(event), resultIn(event)]
      if (call) unanswered.set(event.seq, spent('foldback', event, undefined, call.model))
      else if (result) {
        const sent = unanswered.get(result.call)
        unanswered.delete(result.call)
        if (result.outcome === 'answered') answered.add(figuresOf(result.usage))
        yield spent('foldback', event, result.usage, result.model, ...(sent?.models ?? []))
      } else if (isEvent(event, 'request/header')) asked = event.data.model
      else if (event.type === CUT_OFF) yield spent('agent', event, undefined, asked)
      else if (isEvent(event, 'assistant/message') && event.surfaceOp === 'append') {
        // A reply with neither came in a host's history, from a request that this log knows nothing of.
        const { usage, basis, model } = event.data
        if (usage || basis !== undefined) yield spent('agent', event, usage, model, asked)
      } else if (isEvent(event, 'compaction/draft') || isEvent(event, 'compaction/summary')) {
        const { usage, recipe, draft, model } = event.data
        const isPaid = draft === undefined && (usage || recipe)
        if (isPaid && !answered.has(figuresOf(usage))) yield spent('foldback', event, usage, model)
      }
    }
  }
  yield* unanswered.values()
}
