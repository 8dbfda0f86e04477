import type Anthropic from '@anthropic-ai/sdk'
import type { Abortable, Context } from '#core'
import { anthropic, asFields, asList } from '#formats'
import { type Endpoint, WrappedClient } from '../client.js'
import type { SessionOptions } from '../options.js'

type ToolUse = Pick<Anthropic.ToolUseBlock, 'id' | 'name' | 'input'>

/** Foldback's tools are declared in every request. This answers the model's calls of them. */
export interface AnthropicTools {
  /** The `tool_result` block for a `tool_use` block. Undefined if the tool is not Foldback's. */
  answer(call: ToolUse, options?: Abortable): Promise<Anthropic.ToolResultBlockParam | undefined>
}

const MESSAGES: Endpoint = {
  path: ['messages'],
  codec: anthropic,
  serverSide: ['thread'],
  isPreamble: ({ type }) => type === 'message_start' || type === 'ping',
}

/** The client with its calls of `messages` and `beta.messages` going through one session. */
export function withFoldback<Client extends { messages: Pick<Anthropic['messages'], 'create'> }>(
  ctx: Context,
  options: SessionOptions & { client: Client },
): Client & { readonly foldback: AnthropicTools } {
  const wrapped = new WrappedClient(ctx, options, [MESSAGES, { ...MESSAGES, path: ['beta', 'messages'] }])
  const answer = async ({ id, name, input }: ToolUse, settings?: Abortable): Promise<unknown> => {
    const call = { type: 'tool-call', id, name, arguments: JSON.stringify(input ?? {}) } as const
    const [message] = (await wrapped.answer(anthropic, call, settings)) ?? []
    return asList(asFields(message).content)[0]
  }
  return wrapped.proxy({ answer }) as Client & { foldback: AnthropicTools }
}
