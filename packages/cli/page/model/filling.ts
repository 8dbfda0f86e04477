// What fills one request.
import type { Entry, EntryId } from '../../src/inspect/report.js'
import { sum } from './format.js'
import type { Step, Timeline } from './timeline.js'

export interface Share {
  /** As {@link groupsOf} names it. */
  readonly group: string
  readonly name: string
  readonly tokens: number
  /** Of a tool: how often it was called, and the part of `tokens` that is arguments. The rest is results. */
  readonly calls: number
  readonly arguments: number
}

const NAMES: Record<string, string> = {
  system: 'system prompt',
  tool: 'tool definitions',
  user: "user's words",
  harness: "harness's notes",
  foldback: "Foldback's notes",
  assistant: "assistant's text",
  checkpoint: 'checkpoints',
  result: 'other results',
  error: 'other results',
}
const OF_TOOL = 'tool:'

export function groupName(group: string): string {
  return group.startsWith(OF_TOOL)
    ? group.slice(OF_TOOL.length)
    : Object.hasOwn(NAMES, group)
      ? `${NAMES[group]}`
      : group
}

/** The groups to which an entry adds: that of its author or its tool, and then that of each tool that it calls. */
export function groupsOf({ who, tool, calls = [] }: Entry): [string, ...string[]] {
  const own = who !== 'tool' && tool !== undefined ? OF_TOOL + tool : who === 'error' ? 'result' : who
  return [own, ...calls.map(([name]) => OF_TOOL + name)]
}

/** The largest first. They add up to the step's tokens. */
export function sharesOf(timeline: Timeline, { header }: Step, messages: readonly EntryId[]): Share[] {
  const shares = new Map<string, Share>()
  function add(group: string, tokens: number, isCall = false): void {
    const share = shares.get(group) ?? { group, name: groupName(group), tokens: 0, calls: 0, arguments: 0 }
    const more = isCall && { calls: share.calls + 1, arguments: share.arguments + tokens }
    shares.set(group, { ...share, tokens: share.tokens + tokens, ...more })
  }
  add(header.system.length > 0 ? 'system' : 'framing', header.systemTokens)
  add('tool', header.toolTokens)
  for (const id of messages) {
    const entry = timeline.entry(id)
    const { tokens, calls = [] } = entry
    add(groupsOf(entry)[0], tokens - sum(calls.map(([, size]) => size)))
    for (const [name, size] of calls) add(OF_TOOL + name, size, true)
  }
  return [...shares.values()].filter(({ tokens }) => tokens > 0).sort((a, b) => b.tokens - a.tokens)
}

export function largestOf(timeline: Timeline, ids: readonly EntryId[], most: number): EntryId[] {
  return ids.toSorted((a, b) => timeline.entry(b).tokens - timeline.entry(a).tokens).slice(0, most)
}
