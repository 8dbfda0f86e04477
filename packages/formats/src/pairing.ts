import {
  type AssistantMessage,
  asLateResult,
  type Message,
  NOTES,
  type ToolCall,
  type ToolResult,
  toolResult,
} from '#core'
import type { Rules } from './definition.js'
import { asFields } from './json.js'
import { addTo } from './lists.js'
import { legalId, UniqueIds } from './names.js'
import { provenanceOf } from './provenance.js'

/** A message, and for a reply the results of its calls. */
export interface Turn {
  message: Message
  readonly results: ToolResult[]
}

/** What a host wrote itself, for this very provider. It is neither moved nor respelled. */
export interface Untouched {
  message(message: Message): boolean
  /** Whether the host's own history opened with it. */
  opens(message: Message): boolean
  callId(id: string, reply: AssistantMessage): boolean
}

interface OpenCall {
  readonly call: ToolCall
  readonly turn: Turn
}

function isOpaque({ blocks }: Message): boolean {
  return blocks.length > 0 && blocks.every(({ type }) => type === 'opaque')
}

/** Pairs calls and results as the fold does, and gives each pair an id that the provider accepts. */
export class Pairing {
  readonly #rules: Rules
  readonly #untouched: Untouched
  readonly #turns: Turn[] = []
  readonly #ids = new UniqueIds()
  /** The open calls, by the id that they came with. Of several with one id, the last is answered first. */
  readonly #open = new Map<string, OpenCall[]>()
  /** The calls whose result said that another would follow, each with the id that it is sent under. */
  readonly #running = new Map<string, string>()
  #lastReply: AssistantMessage | undefined

  constructor(rules: Rules, untouched: Untouched) {
    this.#rules = rules
    this.#untouched = untouched
  }

  add(message: Message): void {
    if (message.role === 'tool') this.#answer(message)
    else if (message.role === 'user') this.#addUser(message)
    else if (message.blocks.length > 0 || this.#untouched.message(message)) this.#addReply(message)
  }

  /** The turns, with a result for each call that needs one and has none. More messages may still be added. */
  closed(): readonly Turn[] {
    if (this.#open.size === 0) return this.#turns
    const missing = new Map<Turn, ToolResult[]>()
    for (const { call, turn } of [...this.#open.values()].flat()) {
      if (this.#rules.staysOpen(call)) continue
      addTo(missing, turn, toolResult(call.id, NOTES.outcomeUnknown.write(), { isError: true }))
    }
    return this.#turns.map((turn) => ({ ...turn, results: [...turn.results, ...(missing.get(turn) ?? [])] }))
  }

  /** Removes and returns the turns so far, unless a call is still open or the next reply would be joined to the last. */
  takeSettled(): Turn[] {
    const last = this.#turns.at(-1)
    const endsWithReply = last?.message.role === 'assistant' && last.results.length === 0
    return this.#open.size > 0 || endsWithReply ? [] : this.#turns.splice(0)
  }

  /** An item that we do not know may answer a call, if it names it. */
  #addUser(message: Message): void {
    this.#turns.push({ message, results: [] })
    if (this.#open.size === 0 || !this.#untouched.message(message)) return
    for (const block of message.blocks) {
      if (block.type !== 'opaque') continue
      for (const [key, id] of Object.entries(asFields(block.value)))
        if (/(?:call|use)_?id$/i.test(key)) this.#take(`${id}`)
    }
  }

  #addReply(reply: AssistantMessage): void {
    const turn: Turn = { message: reply, results: [] }
    const blocks = reply.blocks.map((block) => {
      if (block.type !== 'tool-call') return block
      const id = this.#untouched.callId(block.id, reply)
        ? this.#ids.keep(block.id)
        : this.#claim(block.id, provenanceOf(reply, this.#rules.name) !== undefined)
      return id === block.id ? block : { ...block, id }
    })
    // Backwards, so that of two calls in one reply that share an id, the first is answered first.
    for (let index = blocks.length - 1; index >= 0; index--) {
      const [given, call] = [reply.blocks[index], blocks[index]]
      if (given?.type !== 'tool-call' || call?.type !== 'tool-call') continue
      addTo(this.#open, given.id, { call, turn })
      if (call !== given && turn.message === reply) turn.message = { ...reply, blocks }
    }
    this.#turns.push(turn)
    this.#lastReply = reply
  }

  /** An id that the provider made, or has accepted, is changed only if it is used twice. */
  #claim(id: string, isOwn: boolean): string {
    const { callId } = this.#rules
    const wanted = isOwn && id !== '' ? id : legalId(id, callId)
    const unique = this.#ids.claim(wanted)
    return unique === wanted ? unique : legalId(unique, callId)
  }

  #take(id: string): OpenCall | undefined {
    const calls = this.#open.get(id)
    const open = calls?.pop()
    if (calls?.length === 0) this.#open.delete(id)
    return open
  }

  #answer(given: ToolResult): void {
    // The log closes every open call before a request, also one that its provider is still waiting for.
    const waiting = this.#open.get(given.callId)?.at(-1)
    if (given.source === 'engine' && waiting && this.#rules.staysOpen(waiting.call)) return
    const open = this.#take(given.callId)
    const callId = open?.call.id ?? this.#running.get(given.callId)
    const result = callId === undefined || callId === given.callId ? given : { ...given, callId }
    if (callId !== undefined && this.#rules.isInterim(given)) this.#running.set(given.callId, callId)
    else this.#running.delete(given.callId)
    if (open && !this.#staysInPlace(given, open)) open.turn.results.push(result)
    else if (callId !== undefined || this.#mayAnswerUnknownCall(given))
      this.#turns.push({ message: result, results: [] })
    else this.add(asLateResult(given))
  }

  #staysInPlace(result: ToolResult, { call, turn }: OpenCall): boolean {
    if (turn === this.#turns.at(-1)) return false
    if (this.#rules.staysOpen(call)) return true
    if (!this.#untouched.message(result)) return false
    const between = this.#turns.slice(this.#turns.lastIndexOf(turn) + 1)
    return (
      !this.#rules.resultsFollowCalls || between.every(({ message }) => message.role === 'tool' || isOpaque(message))
    )
  }

  #mayAnswerUnknownCall(result: ToolResult): boolean {
    const before = [this.#lastReply, this.#turns.at(-1)?.message]
    return this.#untouched.message(result) && before.some((each) => each?.blocks.some(({ type }) => type === 'opaque'))
  }
}
