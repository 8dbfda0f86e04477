import type Anthropic from '@anthropic-ai/sdk'
import { z } from 'zod'
import { definePlugin, type Fields } from '#core'
import { anthropic, asCount, asFields, markBreakpoint } from '#formats'
import {
  checkConnection,
  clientSchema,
  connectionOf,
  connectionShape,
  defineLlm,
  llmShape,
  thinkingBudget,
} from '../llm.js'
import { missingPeer } from '../peer.js'

/** The clients for Bedrock and Vertex have this much too. */
type Client = { messages: Pick<Anthropic['messages'], 'create'> }

const optionsSchema = z
  .strictObject({ ...llmShape, ...connectionShape, client: clientSchema<Client>('messages') })
  .superRefine(checkConnection)

function withinCap(parameters: Fields, cap: number): Fields {
  const { thinking, ...others } = parameters
  const asked = asCount(asFields(thinking).budget_tokens)
  if (asked === undefined) return parameters
  const budget_tokens = thinkingBudget(asked, cap)
  return budget_tokens ? { ...others, thinking: { ...asFields(thinking), budget_tokens } } : others
}

async function connect(options: z.output<typeof optionsSchema>): Promise<Client> {
  const { Anthropic } = await import('@anthropic-ai/sdk').catch(missingPeer('@anthropic-ai/sdk'))
  // A token may stand in for a key, and the SDK reads that itself.
  const hasToken = !options.apiKey && process.env.ANTHROPIC_AUTH_TOKEN
  return new Anthropic(hasToken ? { baseURL: options.baseURL } : connectionOf(options, 'ANTHROPIC'))
}

/** Provides `ctx.llm` on Anthropic's SDK. */
export const AnthropicLlm = definePlugin({
  name: 'AnthropicLlm',
  provides: ['llm'],
  options: optionsSchema,
  async start(scope, options) {
    const client = options.client ?? (await connect(options))
    const llm = defineLlm(options, scope.signal, async (call, signal) => {
      const written = anthropic.request(call)
      if (call.sharesCache) markBreakpoint(written)
      const body = { ...withinCap(options.parameters, call.maxOutputTokens), ...written }
      return anthropic.reply(await client.messages.create(body, { signal, timeout: options.timeoutMs, maxRetries: 0 }))
    })
    scope.provide('llm', llm)
  },
})
