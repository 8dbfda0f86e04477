// An agent whose window is so small that it compacts every few steps, on a model that checks each request.
import { randomBytes, randomUUID } from 'node:crypto'
import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { Context, hasCode, type Session, type Summarizer, toolCalls, toolResult, userMessage } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { type OpenAiChatBody, openaiChat } from '#formats'
import { PostgresLog, type PostgresLogOptions } from '#persistence-pg'
import { ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { prose } from '../../packages/core/src/conformance/history.js'
import { violations } from '../support/validate.js'

export const LEASE_MS = 300
export const MAX_WAIT_MS = 2000
export const HEADER = { model: 'gpt-5', window: 4000 }
/** Every message that the agent writes starts with one, so a double is plain to see. */
export const MARK = /^mark-[\w-]{36}/

/** Secrets alone are in Cyrillic, so every trace of one is plain to see. */
const SECRET = /[а-я]{24}/g
const CHARACTERS_PER_TOKEN = 4

export type Random = () => number

/** A linear congruential generator: enough to choose moments and moves. */
export function seeded(seed: number): Random {
  let state = Math.imul(seed, 2654435761)
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return state / 2 ** 32
  }
}

export function newSecret(): string {
  return Array.from(randomBytes(24), (byte) => String.fromCharCode(0x430 + (byte % 32))).join('')
}

/** The model and the summarizer repeat the last secret that they were shown. */
function echoOf(shown: unknown): string {
  return JSON.stringify(shown).match(SECRET)?.at(-1) ?? ''
}

export async function startAgent(log: PostgresLogOptions, beforeSummary?: () => unknown): Promise<Context> {
  const summarizer: Summarizer = {
    name: 'scripted',
    async summarize({ nodes }) {
      await beforeSummary?.()
      return { text: `${nodes.length} messages went by (${randomUUID()}). ${echoOf(nodes)}`.trim() }
    },
  }
  const ctx = new Context({ leaseMs: LEASE_MS, maxWaitMs: MAX_WAIT_MS })
  await ctx.plugin(PostgresLog, { retryMs: 60_000, poolSize: 2, ...log })
  // Loading a tokenizer would take longer than most workers live.
  await ctx.plugin(TiktokenMeter, { counter: (text) => text.length / CHARACTERS_PER_TOKEN })
  await ctx.plugin(ToolResultPruner)
  await ctx.plugin(BasicCompactionEngine, { summarizer, maxCalls: { count: 1000, perMs: 0 } })
  return ctx
}

function marked(words: number): string {
  return `mark-${randomUUID()} ${prose(words)}`
}

function textLength(value: unknown): number {
  if (typeof value === 'string') return value.length
  return typeof value === 'object' && value ? Object.values(value).reduce((sum, part) => sum + textLength(part), 0) : 0
}

function model(body: OpenAiChatBody, random: Random): unknown {
  const problems = violations('openai-chat', body)
  const tokens = textLength(body.messages.map(({ content }) => content)) / CHARACTERS_PER_TOKEN
  if (tokens > HEADER.window) problems.push(`it holds ${tokens} tokens`)
  if (problems.length > 0) throw new Error(`invalid request: ${problems.join('; ')}`)

  const content = `${marked(36)} ${echoOf(body)}`.trim()
  if (random() < 0.3) {
    const chunk = (delta: object, finish_reason?: string): object => ({ choices: [{ index: 0, delta, finish_reason }] })
    return Readable.from([...content.split(/(?=[ а-г])/).map((word) => chunk({ content: word })), chunk({}, 'stop')])
  }
  const tool_calls = Array.from({ length: 1 + Math.floor(random() * 2) }, () => ({
    id: randomUUID(),
    type: 'function',
    function: { name: 'bash', arguments: '{"command":"make"}' },
  }))
  return { choices: [{ index: 0, message: { role: 'assistant', content, tool_calls }, finish_reason: 'tool_calls' }] }
}

/** A user's message, a step, and the results of its calls. */
export async function takeTurn(session: Session, random: Random, signal?: AbortSignal): Promise<void> {
  await session.append(userMessage(marked(24)))
  try {
    const reply = await session.step(openaiChat, (body) => sleep(random() * 5, model(body, random)), { signal })
    for (const { id } of toolCalls(reply)) await session.append(toolResult(id, marked(random() < 0.05 ? 2000 : 200)))
  } catch (error) {
    // Another worker answered first.
    if (!hasCode(error, 'reply-conflict', 'nothing-to-answer')) throw error
  }
}

/** A pin or its removal, which voids the plan of any compaction under way. */
export async function togglePin(session: Session): Promise<void> {
  await session.transact(({ pins, nodes }) => {
    const origin = pins[0] ?? nodes.findLast(({ message }) => message.source === 'human')?.origin
    return origin === undefined ? [] : [{ type: 'surface/pin', data: { origin, pinned: pins.length === 0 } }]
  })
}
