import {
  type Counter,
  conversationOf,
  type EventData,
  type Node,
  type Preview,
  plural,
  refOf,
  type SessionState,
  settled,
  type TokenMeter,
  textOf,
  toolCalls,
} from '#core'
import type { outputCodec } from './output-format.js'
import { figure, table } from './terminal.js'

interface Run {
  readonly meter: TokenMeter
  readonly codec: ReturnType<typeof outputCodec>
  readonly before: SessionState
  readonly after: SessionState
  readonly ends: readonly EventData<'compaction/end'>[]
  readonly session: string | undefined
}

/** Before and after, for people and for programs. */
export function compactionReport({ meter, codec, before, after, ends, session }: Run): {
  lines: string[]
  json: object
} {
  const sizeOf = (state: SessionState) => ({ tokens: meter.measure(settled(state)), messages: state.nodes.length })
  const [was, is] = [sizeOf(before), sizeOf(after)]
  const { window, budget } = meter.limits(after.header)
  const { encoding } = meter.counter(after)
  const losses = codec.losses(conversationOf(after))
  const lines = [
    ...losses.map((loss) => `warning: ${loss}`),
    `Before  ${plural(was.tokens, 'token')} in ${plural(was.messages, 'message')}`,
    `After   ${plural(is.tokens, 'token')} in ${plural(is.messages, 'message')}, of ${figure(budget)} allowed in a window of ${figure(window)} (${encoding})`,
    ...(ends.length > 0
      ? ends.map(({ outcome, reason }) => `Pass    ${outcome}: ${reason}`)
      : ['Pass    none was needed']),
    session === undefined
      ? 'Stored  nothing; add --session to keep the log'
      : `Stored  session "${session}", ${plural(after.head + 1, 'event')}`,
  ]
  return {
    lines,
    json: { session, format: codec.name, window, budget, encoding, before: was, after: is, compactions: ends, losses },
  }
}

/** The first words of a message, or the tools that it calls. */
export function gistOf({ message }: Node): string {
  const words =
    textOf(message).trim() ||
    toolCalls(message)
      .map((call) => `${call.name} ${call.arguments}`)
      .join(' ')
  return [...words.slice(0, 400).replace(/\s+/g, ' ')].slice(0, 60).join('')
}

function rowOf(node: Node, counter: Counter): { ref: string; role: string; tokens: number; start: string } {
  return { ref: refOf(node), role: node.message.role, tokens: counter.message(node.message), start: gistOf(node) }
}

export function previewJson({ goes, stays, ...rest }: Preview, counter: Counter): object {
  return { ...rest, goes: goes.map((node) => rowOf(node, counter)), stays: stays.map((node) => rowOf(node, counter)) }
}

export function previewText({ id, summary, goes, stays, tokens }: Preview, counter: Counter): string {
  const list = (title: string, nodes: readonly Node[]): string =>
    `${title} (${plural(nodes.length, 'message')}):\n${table(
      ['REF', 'ROLE', 'TOKENS', 'START'],
      nodes.map((node) => Object.values(rowOf(node, counter))),
    )}`
  const heading = `Preview ${id}: from ${figure(tokens.before)} to ${plural(tokens.after, 'token')}`
  return [heading, list('Would go', goes), list('Would stay', stays), `Summary:\n${summary}`].join('\n\n')
}
