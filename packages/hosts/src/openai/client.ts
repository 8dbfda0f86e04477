import type OpenAI from 'openai'
import { type Abortable, type Context, type ToolCall, textOf } from '#core'
import { asFields, asList, openaiChat, openaiResponses } from '#formats'
import { type Endpoint, WrappedClient } from '../client.js'
import type { SessionOptions } from '../options.js'
import { runTool } from '../own-tools.js'

type ChatCall = OpenAI.ChatCompletionMessageToolCall
type Item = OpenAI.Responses.ResponseOutputItem

/** Foldback's tools are declared in every request. These answer the model's calls of them. */
export interface OpenAiTools {
  /** The messages to append for a call in Chat Completions. Undefined if the tool is not Foldback's. */
  answer(call: ChatCall, options?: Abortable): Promise<OpenAI.ChatCompletionMessageParam[] | undefined>
  /** The same for an output item of Responses. */
  answer(item: Item, options?: Abortable): Promise<OpenAI.Responses.ResponseInputItem[] | undefined>
  /** To pass to `chat.completions.runTools` beside the host's own. */
  runnable(): {
    type: 'function'
    function: { name: string; description: string; parameters: object; function(input: string): Promise<string> }
  }[]
}

const CHAT: Endpoint = {
  path: ['chat', 'completions'],
  codec: openaiChat,
  serverSide: [],
  isPreamble: ({ choices }) =>
    asList(choices).every((choice) => {
      const { role: _, ...said } = asFields(asFields(choice).delta)
      return !asFields(choice).finish_reason && !Object.values(said).some(Boolean)
    }),
}

const RESPONSES: Endpoint = {
  path: ['responses'],
  codec: openaiResponses,
  serverSide: ['previous_response_id', 'conversation'],
  isPreamble: ({ type }) => /^response\.(?:created|queued|in_progress)$/.test(String(type)),
}

function toolCall(id: string, { name, arguments: written }: { name: string; arguments: string }): ToolCall {
  return { type: 'tool-call', id, name, arguments: written }
}

/** The client with its calls of Chat Completions and Responses going through one session. */
export function withFoldback<Client extends Pick<OpenAI, 'chat' | 'responses'>>(
  ctx: Context,
  options: SessionOptions & { client: Client },
): Client & { readonly foldback: OpenAiTools } {
  const wrapped = new WrappedClient(ctx, options, [CHAT, RESPONSES])
  const answer = async (call: ChatCall | Item, settings?: Abortable): Promise<unknown[] | undefined> => {
    if (call.type === 'function') return wrapped.answer(openaiChat, toolCall(call.id, call.function), settings)
    return call.type === 'function_call'
      ? wrapped.answer(openaiResponses, toolCall(call.call_id, call), settings)
      : undefined
  }
  const runnable: OpenAiTools['runnable'] = () =>
    ctx.tools.list().map(({ name, description = '', parameters = {} }) => {
      const run = async (input: string): Promise<string> =>
        textOf(await runTool(ctx, options.session, toolCall(name, { name, arguments: input })))
      return { type: 'function', function: { name, description, parameters, function: run } }
    })
  return wrapped.proxy({ answer, runnable }) as Client & { foldback: OpenAiTools }
}
