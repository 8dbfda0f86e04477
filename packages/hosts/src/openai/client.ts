import type OpenAI from 'openai'
import { type Abortable, type Context, type ToolCall, textOf } from '#core'
import { openaiChat, openaiResponses } from '#formats'
import { type ClientOptions, type Resource, WrappedClient } from '../client.js'
import { CHAT, RESPONSES } from '../endpoints.js'
import { runTool } from '../own-tools.js'

type ChatCall = OpenAI.ChatCompletionMessageToolCall
type Item = OpenAI.Responses.ResponseOutputItem

/** What `tool` of the OpenAI Agents SDK takes. */
interface AgentToolOptions {
  name: string
  description: string
  /** The Agents SDK wants this type of any schema that is not strict. */
  parameters: { type: 'object'; properties: Record<string, never>; required: string[]; additionalProperties: true }
  strict: false
  execute(input: unknown, context?: unknown, details?: Abortable & { toolCall?: { callId: string } }): Promise<string>
}

/** Ways to answer the model's calls of Foldback's tools. */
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
  /** For the OpenAI Agents SDK: pass each to its `tool`, and those to the agent beside the host's own. */
  agentTools(): AgentToolOptions[]
}

const RESOURCES: [Resource, Resource] = [
  { path: ['chat', 'completions'], endpoint: CHAT, loop: 'runTools' },
  { path: ['responses'], endpoint: RESPONSES },
]

function toolCall(id: string, { name, arguments: written }: { name: string; arguments: string }): ToolCall {
  return { type: 'tool-call', id, name, arguments: written }
}

/** The client with its calls of Chat Completions and Responses going through one session. */
export function withFoldback<Client extends Pick<OpenAI, 'chat' | 'responses'>>(
  ctx: Context,
  options: ClientOptions<Client>,
): Client & { readonly foldback: OpenAiTools } {
  const wrapped = new WrappedClient(ctx, options, RESOURCES)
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
  const agentTools: OpenAiTools['agentTools'] = () =>
    ctx.tools.list().map(({ name, description = '', parameters = {} }) => ({
      name,
      description,
      parameters: parameters as AgentToolOptions['parameters'],
      strict: false,
      async execute(input, _, { toolCall: made, signal } = {}) {
        const call = toolCall(made?.callId ?? name, { name, arguments: JSON.stringify(input) })
        return textOf(await runTool(ctx, options.session, call, { signal }))
      },
    }))
  return wrapped.proxy({ answer, runnable, agentTools }) as Client & { foldback: OpenAiTools }
}
