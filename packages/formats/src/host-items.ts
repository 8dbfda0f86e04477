// Remembers which items of a host's array each message was read from, so that a request can hold those very items.
// The link is by object identity and is never stored: a copy of a message, or one from the log, has none.
import { isDeepStrictEqual } from 'node:util'
import { type Conversation, type Header, type Message, type ToolCall, toolCalls } from '#core'

/** Says that `messages` were read from the item at `position` of the history, and from any unmarked items after it. */
export type MarkItem = (position: number, messages: readonly Message[]) => void

/** One host's array, as `read` saw it last. Reads that go on from one another share it. */
export interface HostHistory {
  items: readonly unknown[]
  system: Header['system']
  /** The items that became the system prompt. */
  leading: readonly unknown[]
  readonly calls: Map<string, ToolCall>
}

/** The start of an array that was read before: the messages of its items up to `end`. */
export interface Unchanged {
  readonly history: HostHistory
  readonly messages: readonly Message[]
  readonly end: number
}

/** Items and the messages that they were read as. Neither divides further. */
export interface Run {
  readonly history: HostHistory
  readonly position: number
  readonly messages: Message[]
  items: readonly unknown[]
}

export class HostItems {
  readonly #runs = new WeakMap<Message, Run>()
  readonly #histories = new WeakMap<Header, HostHistory>()
  readonly #read = new WeakMap<Header, readonly unknown[]>()

  /** `conversation` is what was read of `items`, after the part that is `unchanged`. */
  remember(
    items: readonly unknown[],
    { header, messages }: Conversation,
    starts: ReadonlyMap<Message, number>,
    unchanged?: Unchanged,
  ): void {
    const first = messages[0] ? starts.get(messages[0]) : items.length
    if (first === undefined) return
    const leading = items.slice(0, unchanged?.history.leading.length ?? first)
    const seen = { items: items.slice(), system: header.system, leading }
    const history = Object.assign(unchanged?.history ?? { calls: new Map<string, ToolCall>() }, seen)
    for (const message of messages) for (const call of toolCalls(message)) history.calls.set(call.id, call)
    this.#read.set(header, history.items)
    this.#histories.set(header, history)
    let run: Run | undefined
    for (const message of messages) {
      const position = starts.get(message) ?? run?.position ?? first
      if (position !== run?.position) {
        if (run) run.items = items.slice(run.position, position)
        run = { history, position, messages: [], items: [] }
      }
      run.messages.push(message)
      this.#runs.set(message, run)
    }
    if (run) run.items = items.slice(run.position)
  }

  /**
   * What of an earlier read holds for `items`: all before the last reply up to which the two arrays have the very same
   * objects. How an item is read depends on its neighbours, but on none before the reply that it is in or follows.
   */
  unchanged({ header, messages }: Conversation, items: readonly unknown[]): Unchanged | undefined {
    const [history, before] = [this.#histories.get(header), this.#read.get(header)]
    if (!history || !before) return undefined
    let same = history.leading.length
    while (same < before.length && before[same] === items[same]) same++
    for (let at = messages.length - 1; at > 0; at--) {
      const run =
        messages[at]?.role === 'assistant' &&
        messages[at - 1]?.role !== 'assistant' &&
        this.runOf(messages[at] as Message)
      if (run && run.position < same && run.messages[0] === messages[at])
        return { history, messages: messages.slice(0, at), end: run.position }
    }
    return undefined
  }

  runOf(message: Message): Run | undefined {
    return this.#runs.get(message)
  }

  /** The history that some of the conversation was read from. */
  historyOf({ header, messages }: Conversation): HostHistory | undefined {
    const known = messages.find((message) => this.#runs.has(message))
    return known ? this.runOf(known)?.history : this.#histories.get(header)
  }

  /** The log puts a result beside its call. This undoes that, within each stretch that holds nothing of ours. */
  inHostOrder(messages: readonly Message[]): Message[] {
    const stretches: [Message, Run | undefined][][] = []
    let last: Run | undefined
    for (const message of messages) {
      const run = this.runOf(message)
      if (run && run.history === last?.history) stretches.at(-1)?.push([message, run])
      else stretches.push([[message, run]])
      last = run
    }
    return stretches.flatMap((stretch) =>
      stretch
        .sort(([a, x], [b, y]) =>
          x && y ? x.position - y.position || x.messages.indexOf(a) - y.messages.indexOf(b) : 0,
        )
        .map(([message]) => message),
    )
  }
}

/** The host's own opening items, if the system prompt is still the one that they were read as. */
export function leadingItems(history: HostHistory | undefined, { system }: Header): readonly unknown[] | undefined {
  return history && isDeepStrictEqual(history.system, system) ? history.leading : undefined
}
