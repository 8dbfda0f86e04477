import { AIMessage, type BaseMessage, SystemMessage, type ToolMessage } from '@langchain/core/messages'
import { type StructuredToolInterface, type ToolRunnableConfig, tool } from '@langchain/core/tools'
import { convertToOpenAITool } from '@langchain/core/utils/function_calling'
import { type AgentMiddleware, createMiddleware } from 'langchain'
import { z } from 'zod'
import { type Context, FoldbackError, type Header, parse, type ToolSpec } from '#core'
import { asCount, asFields, asList, asText } from '#formats'
import { type AdapterOptions, adapterShape, sessionSchema } from '../options.js'
import { runTool, writeResult } from '../own-tools.js'
import { Relay } from '../relay.js'
import { langChain } from './codec.js'

export interface MiddlewareOptions extends AdapterOptions {
  /** By default the `thread_id` of each run. */
  session?: string | undefined
  /** The model's name in the meter's table. By default the model is asked for it. */
  model?: string | undefined
}

const optionsSchema = z.strictObject({
  ...adapterShape,
  session: sessionSchema.optional(),
  model: z.string().optional(),
})

function sessionOf({ session }: MiddlewareOptions, configurable: unknown): string {
  const id = session ?? asFields(configurable).thread_id
  if (typeof id === 'string' || typeof id === 'number') return String(id)
  const advice = 'run the agent with { configurable: { thread_id } }, or give the middleware a session'
  throw new FoldbackError('bad-options', `a session id is missing; ${advice}`)
}

/** Integrations name these fields differently, and a model that was given by its name holds them in its config. */
function headerOf(model: unknown): Header {
  const fields = { ...asFields(asFields(model)._defaultConfig), ...asFields(model) }
  const maxOutputTokens = asCount(fields.maxTokens ?? fields.maxOutputTokens) || undefined
  return { model: asText(fields.model ?? fields.modelName), maxOutputTokens }
}

/** Only Anthropic's own integration says anything about an alias: the others serve many makers' models. */
function providerOf(model: unknown): string | undefined {
  const named =
    Object(model)._llmType?.() === 'anthropic' || Object(model)._defaultConfig?.modelProvider === 'anthropic'
  return named ? 'anthropic' : undefined
}

function asLangChainTool(ctx: Context, options: MiddlewareOptions, spec: ToolSpec): StructuredToolInterface {
  const { name, description, parameters = {} } = spec
  const run = async (input: unknown, { configurable, signal, toolCall }: ToolRunnableConfig): Promise<ToolMessage> => {
    const call = { type: 'tool-call', id: toolCall?.id ?? name, name, arguments: JSON.stringify(input) } as const
    const result = await runTool(ctx, sessionOf(options, configurable), call, { signal })
    return writeResult(langChain, call, result)[0] as ToolMessage
  }
  return tool(run, { name, description, schema: parameters })
}

/** A structured answer comes with its messages. */
function replyIn(response: unknown): unknown {
  return AIMessage.isInstance(response) ? response : asList(asFields(response).messages)[0]
}

/** A middleware for `createAgent` that takes each model call through a session, and brings Foldback's tools. */
export function foldbackMiddleware(ctx: Context, given: MiddlewareOptions = {}): AgentMiddleware {
  const options = parse(optionsSchema, given, 'bad-options', 'foldbackMiddleware')
  return createMiddleware({
    name: 'Foldback',
    tools: ctx.tools.list().map((spec) => asLangChainTool(ctx, options, spec)),
    wrapModelCall(request, handler) {
      const { configurable, signal } = request.runtime
      const tools = request.tools.map((each) => ({ ...convertToOpenAITool(each), extras: asFields(each).extras }))
      const { header, messages } = langChain.read({ messages: [request.systemMessage, ...request.messages], tools })
      const conversation = { header: { ...header, ...headerOf(request.model) }, messages }
      let isErasing = false
      const call = {
        codec: langChain,
        conversation,
        header: { model: options.model, provider: providerOf(request.model) },
        signal,
        addsTools: false,
        async onErasing() {
          isErasing = true
        },
      }
      // The agent adds its own system message, and those that open the history stay as they are.
      const others = request.messages.findIndex(({ type }) => type !== 'system')
      const opening = request.messages.slice(0, others < 0 ? undefined : others)
      const send = async (history: unknown[] | undefined) => {
        const [first, ...later] = (history ?? []) as BaseMessage[]
        // The system prompt has been written anew if a text was erased from it.
        if (isErasing && SystemMessage.isInstance(first) && first !== request.systemMessage && !opening.includes(first))
          return handler({ ...request, systemMessage: first, messages: later })
        const leading = history?.[0] === request.systemMessage ? 1 + opening.length : header.system ? 1 : 0
        const rest = history?.slice(leading) as BaseMessage[] | undefined
        return handler(rest ? { ...request, messages: [...opening, ...rest] } : request)
      }
      return new Relay(ctx, { ...options, session: sessionOf(options, configurable) }, call).whole(send, replyIn)
    },
  })
}
