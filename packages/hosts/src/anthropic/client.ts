import type Anthropic from '@anthropic-ai/sdk'
import { type Abortable, type Context, type ToolCall, textOf } from '#core'
import { anthropic, asFields, asList } from '#formats'
import { type ClientOptions, type Resource, WrappedClient } from '../client.js'
import { MESSAGES } from '../endpoints.js'
import { runTool, writeResult } from '../own-tools.js'

type ToolUse = Pick<Anthropic.ToolUseBlock, 'id' | 'name' | 'input'>
type ResultContent = NonNullable<Anthropic.Beta.BetaToolResultBlockParam['content']>

/** What `beta.messages.toolRunner` takes. */
interface RunnableTool extends Anthropic.Beta.BetaTool {
  parse(input: unknown): unknown
  run(
    input: unknown,
    context?: { toolUse?: { id: string }; signal?: AbortSignal | null | undefined },
  ): Promise<ResultContent>
}

/** Ways to answer the model's calls of Foldback's tools. */
export interface AnthropicTools {
  /** The `tool_result` block for a `tool_use` block. Undefined if the tool is not Foldback's. */
  answer(call: ToolUse, options?: Abortable): Promise<Anthropic.ToolResultBlockParam | undefined>
  /** To pass to `beta.messages.toolRunner` beside the host's own. */
  runnable(): RunnableTool[]
}

const RESOURCES: [Resource, Resource] = [
  { path: ['messages'], endpoint: MESSAGES },
  { path: ['beta', 'messages'], endpoint: MESSAGES, loop: 'toolRunner' },
]

function toolCall({ id, name, input }: ToolUse): ToolCall {
  return { type: 'tool-call', id, name, arguments: JSON.stringify(input ?? {}) }
}

function resultBlockIn([message]: unknown[] = []): unknown {
  return asList(asFields(message).content)[0]
}

/** The client with its calls of `messages` and `beta.messages` going through one session. */
export function withFoldback<Client extends { messages: Pick<Anthropic['messages'], 'create'> }>(
  ctx: Context,
  options: ClientOptions<Client>,
): Client & { readonly foldback: AnthropicTools } {
  const wrapped = new WrappedClient(ctx, options, RESOURCES)
  const answer = async (use: ToolUse, settings?: Abortable): Promise<unknown> =>
    resultBlockIn(await wrapped.answer(anthropic, toolCall(use), settings))
  const runnable: AnthropicTools['runnable'] = () =>
    ctx.tools.list().map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { ...parameters, type: 'object' },
      parse: (input) => input,
      async run(input, { toolUse, signal } = {}) {
        const call = toolCall({ id: toolUse?.id ?? name, name, input })
        const result = await runTool(ctx, options.session, call, { signal: signal ?? undefined })
        // The runner marks a result as an error only if its tool throws.
        if (result.isError) throw new Error(textOf(result))
        return asFields(resultBlockIn(writeResult(anthropic, call, result))).content as ResultContent
      },
    }))
  return wrapped.proxy({ answer, runnable }) as Client & { foldback: AnthropicTools }
}
