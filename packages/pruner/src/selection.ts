import { type Node, type PruneView, RETRIEVE_TOOL, stepsOf, type ToolCall, toolCalls, unseenNodes } from '#core'
import { bareToolName } from '#effects'
import type { Strategy } from './strategy.js'
import { TARGETS } from './targets.js'

/** A node, with the calls that it makes or the one that it answers. */
export interface NodeWithCalls {
  readonly node: Node
  readonly calls: readonly ToolCall[]
}

function isNamed({ name }: ToolCall, names: readonly string[]): boolean {
  return names.includes(name) || names.includes(bareToolName(name))
}

export function accepts({ includeTools, excludeTools = [] }: Strategy, call: ToolCall): boolean {
  return (!includeTools || isNamed(call, includeTools)) && !isNamed(call, excludeTools)
}

function nodesWithCalls(nodes: readonly Node[]): NodeWithCalls[] {
  return stepsOf(nodes).flatMap(({ nodes: members, exchanges }) =>
    members.map((node) => {
      const answered = exchanges.find(({ result }) => result === node)
      return { node, calls: answered ? [answered.call] : toolCalls(node.message) }
    }),
  )
}

function isTarget(strategy: Strategy, { node: { message }, calls }: NodeWithCalls): boolean {
  if (message.source === 'checkpoint' || message.source === 'engine') return false
  const byTool = calls.length === 0 ? !strategy.includeTools : calls.some((call) => accepts(strategy, call))
  return byTool && TARGETS[strategy.target].holds(message)
}

/** The candidates that are a strategy's target and meet its conditions. */
export function select(strategy: Strategy, { state, candidates, counter, utilization }: PruneView): NodeWithCalls[] {
  const { target, overChars, overTokens, minUtilization, keepNewest } = strategy
  if (utilization < minUtilization) return []
  const allowed = new Set(candidates.map(({ origin }) => origin))
  const unseen = new Set(unseenNodes(state))
  const targets = nodesWithCalls(state.nodes).filter((subject) => isTarget(strategy, subject))
  return targets.slice(0, Math.max(0, targets.length - keepNewest)).filter(({ node, calls }) => {
    if (!allowed.has(node.origin)) return false
    if (unseen.has(node) && calls.some((call) => isNamed(call, [RETRIEVE_TOOL]))) return false
    if (overChars !== undefined && TARGETS[target].size(node.message) <= overChars) return false
    return overTokens === undefined || counter.message(node.message) > overTokens
  })
}
