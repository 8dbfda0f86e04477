import type OpenAI from 'openai'
import { z } from 'zod'
import { type AssistantMessage, definePlugin, type Fields, messageOf } from '#core'
import { type OpenAiChatBody, openaiChat, openaiResponses } from '#formats'
import {
  type Call,
  checkConnection,
  clientSchema,
  connectionOf,
  connectionShape,
  defineLlm,
  llmShape,
  SendAgain,
} from '../llm.js'
import { missingPeer } from '../peer.js'

const UNKNOWN_CAP = /^(?=.*\bmax_(?:completion_)?tokens\b).*(?:unsupported|unrecognized|unknown|not permitted)/is

type Client = Pick<OpenAI, 'chat' | 'responses'>
type Send = (call: Call, options: OpenAI.RequestOptions) => Promise<AssistantMessage>

const optionsSchema = z
  .strictObject({
    ...llmShape,
    ...connectionShape,
    client: clientSchema<Client>('chat'),
    /** Take the one that the conversation uses, so that the two share a cache. */
    api: z.enum(['chat', 'responses']).default('chat'),
  })
  .superRefine(checkConnection)

/** The tools stay in the prompt for the sake of the cache, but a summary must not call them. */
function noCalls({ tools }: { tools?: unknown }): { tool_choice?: 'none' } {
  return tools ? { tool_choice: 'none' } : {}
}

function withOtherCapName({ max_tokens, max_completion_tokens, ...body }: OpenAiChatBody): OpenAiChatBody {
  return max_tokens ? { ...body, max_completion_tokens: max_tokens } : { ...body, max_tokens: max_completion_tokens }
}

function chat(client: Client, parameters: Fields): Send {
  /** The codec names the cap by the model's name, which an alias hides. These models' servers wanted the other name. */
  const renamed = new Set<string>()
  return async (call, options) => {
    const written = openaiChat.request(call)
    const isRenamed = renamed.has(written.model)
    const body = { ...parameters, ...(isRenamed ? withOtherCapName(written) : written), ...noCalls(written) }
    try {
      return openaiChat.reply(await client.chat.completions.create(body, options))
    } catch (error) {
      if (isRenamed || !UNKNOWN_CAP.test(messageOf(error))) throw error
      renamed.add(written.model)
      throw new SendAgain('the server wants the other name for the cap', { cause: error })
    }
  }
}

function responses(client: Client, parameters: Fields): Send {
  return async (call, options) => {
    const written = openaiResponses.request(call)
    const body = { store: false, ...parameters, ...written, ...noCalls(written) }
    return openaiResponses.reply(await client.responses.create(body, options))
  }
}

async function connect(options: z.output<typeof optionsSchema>): Promise<Client> {
  const { OpenAI } = await import('openai').catch(missingPeer('openai'))
  return new OpenAI(connectionOf(options, 'OPENAI'))
}

/** Provides `ctx.llm` on OpenAI's SDK, and so on any server that speaks its API. */
export const OpenAILlm = definePlugin({
  name: 'OpenAILlm',
  provides: ['llm'],
  options: optionsSchema,
  async start(scope, options) {
    const send = { chat, responses }[options.api](options.client ?? (await connect(options)), options.parameters)
    const llm = defineLlm(options, scope.signal, (call, signal) =>
      send(call, { signal, timeout: options.timeoutMs, maxRetries: 0 }),
    )
    scope.provide('llm', llm)
  },
})
