import { z } from 'zod'
import { type AssistantMessage, type Conversation, type Fields, FoldbackError, type Llm, type Message } from '#core'
import { refusesOrder, refusesThinking } from '#dialects'
import { defined, hintsOf } from '#formats'
import { withRetries } from './retry.js'

/** The longest that one timer can wait. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1
const MIN_THINKING_BUDGET = 1024

/** Hosts often pass their agent's parameters. These are dropped from them, because a summary request sets its own. */
const OWN_PARAMETERS = /^(?:max_?(?:output_?|completion_?|summary_?)?tokens|stream(?:_options)?|model|system|tools)$/i

/** What all `ctx.llm` plugins take. */
export const llmShape = {
  /** The context window of the model that summarizes, if the meter's table lacks it. */
  window: z.int().positive().optional(),
  /** More fields for each request, in the SDK's own spelling, such as `temperature`. */
  parameters: z
    .record(z.string(), z.unknown())
    .default({})
    .transform(
      (given): Fields => Object.fromEntries(Object.entries(given).filter(([key]) => !OWN_PARAMETERS.test(key))),
    ),
  timeoutMs: z.int().positive().max(MAX_TIMEOUT_MS).default(300_000),
  maxRetries: z.int().nonnegative().default(2),
}

/** What the plugins on a provider's own SDK take beside. */
export const connectionShape = {
  /** By default the conversation's own. */
  model: z.string().min(1).optional(),
  apiKey: z.string().min(1).optional(),
  baseURL: z.url({ protocol: /^https?$/ }).optional(),
}

export function clientSchema<Client>(resource: string): z.ZodOptional<z.ZodType<Client, Client>> {
  return z.custom<Client>((value) => resource in Object(value), `expected a client with \`${resource}\``).optional()
}

interface Connection {
  readonly apiKey?: string | undefined
  readonly baseURL?: string | undefined
}

export function checkConnection(
  { client, apiKey, baseURL }: Connection & { client?: unknown },
  issues: z.RefinementCtx,
): void {
  if (client && (apiKey || baseURL)) issues.addIssue('give a client, or an apiKey and a baseURL, not both')
}

/** The options, or else the usual variables, `<prefix>_API_KEY` and `<prefix>_BASE_URL`. */
export function connectionOf(options: Connection, prefix: string): { apiKey: string; baseURL: string | undefined } {
  const baseURL = options.baseURL ?? (process.env[`${prefix}_BASE_URL`] || undefined)
  // A server of one's own seldom wants a key, but the SDKs do.
  const apiKey = options.apiKey ?? (process.env[`${prefix}_API_KEY`] || (baseURL && 'none'))
  if (apiKey) return { apiKey, baseURL }
  throw new FoldbackError(
    'bad-options',
    `no API key; set ${prefix}_API_KEY, or give the base URL of a server that needs none`,
  )
}

/** Thinking counts against the cap, so it gets at most half. Undefined if that is less than Anthropic allows. */
export function thinkingBudget(asked: number, cap: number): number | undefined {
  const budget = Math.min(asked, Math.floor(cap / 2))
  return budget >= MIN_THINKING_BUDGET ? budget : undefined
}

export interface Call extends Conversation {
  readonly maxOutputTokens: number
  /** True if the conversation's own requests went to this model, and so may have left their prefix in its cache. */
  readonly sharesCache: boolean
}

export interface LlmSetting {
  readonly model?: string | undefined
  readonly window?: number | undefined
  readonly timeoutMs: number
  readonly maxRetries: number
}

/** Thrown by a sender that has learned from a refusal, its `cause`, how to write the request. */
export class SendAgain extends Error {}

function withoutReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message
  return { ...message, blocks: message.blocks.filter((block) => block.type !== 'reasoning') }
}

/** Makes an `Llm` of a function that sends one request. `closed` ends the calls that are under way. */
export function defineLlm(
  setting: LlmSetting,
  closed: AbortSignal,
  sendOnce: (call: Call, signal: AbortSignal) => Promise<AssistantMessage>,
): Llm {
  return {
    header: defined({ model: setting.model, window: setting.window }),
    async complete({ header: given, messages, maxOutputTokens }, { signal, beforeRetry } = {}) {
      const model = setting.model ?? given.model
      if (!model)
        throw new FoldbackError('bad-options', 'no model to summarize with; name one in the plugin or the header')
      const sharesCache = model === given.model
      // A provider refuses a tool whose server it cannot reach, even if the model may not call it.
      const tools = given.tools?.filter((tool) => !hintsOf(tool).needsHost)
      const header = { ...(sharesCache ? given : { system: given.system }), tools, model, maxOutputTokens }
      const call = { header, messages, maxOutputTokens, sharesCache }
      const thoughtless = { ...call, messages: messages.map(withoutReasoning) }

      let failed: { error: unknown } | undefined

      async function send(sent: Call, signal: AbortSignal): Promise<AssistantMessage> {
        if (failed) await beforeRetry?.(failed.error)
        try {
          return await sendOnce(sent, signal)
        } catch (error) {
          failed = { error: error instanceof SendAgain ? error.cause : error }
          if (error instanceof SendAgain) return send(sent, signal)
          throw error
        }
      }

      async function attempt(signal: AbortSignal): Promise<AssistantMessage> {
        const first = sharesCache ? call : thoughtless
        try {
          return await send(first, signal)
        } catch (error) {
          if (refusesOrder(error)) return send({ ...first, header: { ...header, alternates: true } }, signal)
          // The provider refuses thinking whose earlier history is missing, as in a later part of a long span.
          if (!sharesCache || !refusesThinking(error)) throw error
          return send({ ...thoughtless, sharesCache: false }, signal)
        }
      }
      return withRetries(attempt, { ...setting, signal: signal ? AbortSignal.any([signal, closed]) : closed })
    },
  }
}
