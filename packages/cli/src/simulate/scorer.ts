import { LRUCache } from 'lru-cache'
import { MARKER } from '#core'
import { countTokens } from '#tokens'
import { argumentTexts, type ChatMessage, callsOf, contentOf } from './chat-text.js'
import type { Needs } from './needs.js'

/** Per token, relative to the price of uncached input. */
const PRICES = { cacheRead: 0.1, cacheWrite: 1.25, input: 1, output: 5 }

const MARKED = new RegExp(MARKER.pattern)

const NO_SCORE = {
  steps: 0,
  /** Of the requests and the summary calls. */
  cost: 0,
  summaryCost: 0,
  edits: 0,
  missedEdits: 0,
  /** Calls that use a name from earlier in the transcript, and those of them whose request lacked one such name. */
  namedCalls: 0,
  blindCalls: 0,
  /** Requests in which a call's arguments hold a marker of ours, which a model may copy. */
  markedRequests: 0,
  /** Summed over all requests: the typed messages that came before each, and those of them that it held. */
  typed: 0,
  typedHeld: 0,
  overWindow: 0,
  largestRequest: 0,
  /** Requests that did not extend the one before. */
  passes: 0,
  summaryCalls: 0,
  /** Summaries that reached neither a request nor a later summary call. */
  wastedDrafts: 0,
  /** Reads of a file whose last read had been removed or shortened. */
  rereads: 0,
}

export type Score = Readonly<typeof NO_SCORE>

export function userWordsShare({ typed, typedHeld }: Score): number {
  return typed === 0 ? 1 : typedHeld / typed
}

export function totalOf(scores: readonly Score[]): Score {
  const total = { ...NO_SCORE }
  for (const score of scores) for (const key of Object.keys(total) as (keyof Score)[]) total[key] += score[key]
  return { ...total, largestRequest: Math.max(0, ...scores.map(({ largestRequest }) => largestRequest)) }
}

/** A message with its count, which is reused for as long as the message stays in the requests' shared prefix. */
interface CountedMessage {
  readonly parts: readonly string[]
  readonly tokens: number
  /** All that a model can read in it. */
  readonly texts: readonly string[]
  readonly hasMarkedCall: boolean
}

const counts = new LRUCache<string, number>({
  maxSize: 50_000_000,
  sizeCalculation: (_, text) => text.length + 1,
  memoMethod: (text) => countTokens(text),
})

function partsOf(message: ChatMessage): string[] {
  const parts = [message.role, message.role === 'tool' ? message.tool_call_id : '', ...contentOf(message)]
  for (const call of callsOf(message)) parts.push(call.name, call.arguments)
  return parts
}

/** Framing and JSON's punctuation are not counted: each provider has its own. */
function countMessage(message: ChatMessage): CountedMessage {
  const calls = callsOf(message).flatMap((call) => [call.name, argumentTexts(call.arguments).join('\n')])
  const texts = [contentOf(message).join('\n'), ...calls]
  const tokens = texts.reduce((sum, text) => sum + counts.memo(text), 0)
  return { parts: partsOf(message), texts, tokens, hasMarkedCall: calls.some((text) => MARKED.test(text)) }
}

function isSame(counted: CountedMessage | undefined, message: ChatMessage): boolean {
  const parts = partsOf(message)
  return counted?.parts.length === parts.length && parts.every((part, index) => part === counted.parts[index])
}

function tokensOf(messages: readonly CountedMessage[]): number {
  return messages.reduce((sum, { tokens }) => sum + tokens, 0)
}

/** Searches from the newest message, where the text usually is. */
function holds(messages: readonly CountedMessage[], wanted: string): boolean {
  return messages.findLastIndex(({ texts }) => texts.some((text) => text.includes(wanted))) >= 0
}

/** Scores one run from its requests in openai-chat form. It knows nothing of who made them. */
export class Scorer {
  readonly #window: number
  readonly #score = { ...NO_SCORE }
  readonly #typed: string[] = []
  #typedMissing: string[] = []
  #unusedSummaries: string[] = []
  #last: readonly CountedMessage[] = []

  constructor(window: number) {
    this.#window = window
  }

  get score(): Score {
    const { cost, summaryCost } = this.#score
    const wastedDrafts = this.#unusedSummaries.length
    return { ...this.#score, cost: Math.round(cost), summaryCost: Math.round(summaryCost), wastedDrafts }
  }

  request(messages: readonly ChatMessage[], { edits, names, typed, readBefore }: Needs): void {
    const score = this.#score
    const { shared, fresh } = this.#split(messages)
    const all = [...shared, ...fresh]
    const rewritten = shared.length < this.#last.length
    this.#last = all
    this.#typed.push(...typed)
    this.#typedMissing = rewritten
      ? this.#typed.filter((text) => !holds(all, text))
      : [...this.#typedMissing.filter((text) => !holds(fresh, text)), ...typed.filter((text) => !holds(all, text))]

    const size = tokensOf(all)
    const isUnmet = (needed: readonly string[]): boolean => !needed.every((text) => holds(all, text))
    score.steps++
    score.cost += PRICES.cacheRead * tokensOf(shared) + PRICES.cacheWrite * tokensOf(fresh)
    score.edits += edits.length
    score.missedEdits += edits.filter(isUnmet).length
    score.namedCalls += names.length
    score.blindCalls += names.filter(isUnmet).length
    score.markedRequests += all.some(({ hasMarkedCall }) => hasMarkedCall) ? 1 : 0
    score.typed += this.#typed.length
    score.typedHeld += this.#typed.length - this.#typedMissing.length
    score.overWindow += size > this.#window ? 1 : 0
    score.largestRequest = Math.max(score.largestRequest, size)
    score.passes += rewritten ? 1 : 0
    score.rereads += readBefore.filter((shown) => !holds(all, shown)).length
  }

  /** A summary call reads the cache of the last request, and writes none. */
  summaryCall(messages: readonly ChatMessage[], summary: string): void {
    const { shared, fresh } = this.#split(messages)
    const cost =
      PRICES.cacheRead * tokensOf(shared) + PRICES.input * tokensOf(fresh) + PRICES.output * counts.memo(summary)
    this.#score.cost += cost
    this.#score.summaryCost += cost
    this.#score.summaryCalls++
    this.#unusedSummaries.push(summary)
  }

  /** Splits off the prefix shared with the last request. A summary that appears after it is marked as used. */
  #split(messages: readonly ChatMessage[]): { shared: CountedMessage[]; fresh: CountedMessage[] } {
    const changed = messages.findIndex((message, index) => !isSame(this.#last[index], message))
    const length = changed < 0 ? messages.length : changed
    const fresh = messages.slice(length).map(countMessage)
    this.#unusedSummaries = this.#unusedSummaries.filter((summary) => !holds(fresh, summary))
    return { shared: this.#last.slice(0, length), fresh }
  }
}

/** Scores the requests of a run that makes no summary calls. */
export function scoreAll(window: number, requests: Iterable<readonly ChatMessage[]>, needs: readonly Needs[]): Score {
  const scorer = new Scorer(window)
  let step = 0
  for (const request of requests) scorer.request(request, needs[step++] as Needs)
  return scorer.score
}
