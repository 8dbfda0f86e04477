import { type Counter, type Message, type PricedStep, type Span, type Step, stepsOf, textOf, toolCalls } from '#core'
import { readable } from './horizon.js'
import { argumentText } from './names.js'

export function priced(steps: readonly Step[], counter: Counter): PricedStep[] {
  return steps.map(({ first, nodes, exchanges }) => ({
    first,
    nodes,
    exchanges,
    tokens: nodes.reduce((sum, { message }) => sum + counter.message(message), 0),
  }))
}

/** The step with these messages, by origin, in the place of its own. */
export function withCopies(step: PricedStep, copies: ReadonlyMap<number, Message>, counter: Counter): PricedStep {
  if (!step.nodes.some(({ origin }) => copies.has(origin))) return step
  const nodes = step.nodes.map((node) => ({ ...node, message: copies.get(node.origin) ?? node.message }))
  return priced(stepsOf(nodes), counter)[0] ?? step
}

export function oldestFirst<S extends Step>(steps: readonly S[]): S[] {
  return steps.toSorted((a, b) => a.first.origin - b.first.origin)
}

/** All that a model can read in a step. */
export function textIn({ nodes }: Pick<Step, 'nodes'>): string {
  return nodes.flatMap(({ message }) => [readable(textOf(message)), ...toolCalls(message).map(argumentText)]).join('\n')
}

export function isHuman({ first }: Step): boolean {
  return first.message.source === 'human'
}

/** A reply that makes no call, and so hands the turn back to the user. */
export function endsTurn({ first, exchanges }: Step): boolean {
  return first.message.role === 'assistant' && exchanges.length === 0 && textOf(first.message).trim() !== ''
}

export function tokensOf(steps: readonly PricedStep[]): number {
  return steps.reduce((sum, { tokens }) => sum + tokens, 0)
}

export function originsOf(steps: readonly PricedStep[]): number[] {
  return steps.flatMap(({ nodes }) => nodes.map(({ origin }) => origin))
}

export function isCheckpoint({ first }: Step): boolean {
  return first.message.source === 'checkpoint'
}

/**
 * How many of the oldest steps to summarize, so that at most `retainTokens` of recent history stay.
 * The newest step always stays, and an earlier checkpoint always goes: there is only ever one.
 */
export function selectRange(steps: readonly PricedStep[], retainTokens: number): number {
  let cut = Math.max(0, steps.length - 1)
  for (let tail = tokensOf(steps.slice(cut)); cut > 0; cut--) {
    tail += steps[cut - 1]?.tokens ?? 0
    if (tail > retainTokens) break
  }
  return Math.max(cut, steps.findLastIndex(isCheckpoint) + 1)
}

/** The span from the first of `steps` to the last, in which the nodes of `kept` stay. */
export function spanOf(steps: readonly Step[], kept: readonly Step[]): Span | undefined {
  const start = steps[0]?.first.seq
  const end = steps.at(-1)?.nodes.at(-1)?.seq
  const keep = kept.flatMap(({ nodes }) => nodes.map(({ seq }) => seq))
  return start === undefined || end === undefined ? undefined : { start, end, keep }
}
