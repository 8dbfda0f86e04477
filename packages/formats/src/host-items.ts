// Remembers which items of a host's array each message was read from, so that a request can hold those very items.
// The link is by object identity and is never stored: a copy of a message, or one from the log, has none.
import { isDeepStrictEqual } from 'node:util'
import { type Conversation, type Header, type Message, type ToolCall, toolCalls } from '#core'

/** Says that `messages` were read from the item at `position` of the history, and from any unmarked items after it. */
export type MarkItem = (position: number, messages: readonly Message[]) => void

/** One history, as one call of `read` saw it. */
export interface HostHistory {
  readonly items: readonly unknown[]
  readonly system: Header['system']
  /** The items that became the system prompt. */
  readonly leading: readonly unknown[]
  readonly calls: ReadonlyMap<string, ToolCall>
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

  remember(items: readonly unknown[], { header, messages }: Conversation, starts: ReadonlyMap<Message, number>): void {
    const first = messages[0] ? starts.get(messages[0]) : items.length
    if (first === undefined) return
    const calls = new Map(messages.flatMap(toolCalls).map((call) => [call.id, call]))
    const history = { items: [...items], system: header.system, leading: items.slice(0, first), calls }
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
