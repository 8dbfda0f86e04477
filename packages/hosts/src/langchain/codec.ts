import { AIMessage, type AIMessageChunk, type BaseMessage } from '@langchain/core/messages'
import type { AssistantMessage } from '#core'
import { asCount, asFields, asText, cutOff, defineCodec, defined, notAReply, type ProviderCodec } from '#formats'
import { FORMAT, read, readReply } from './read.js'
import { write } from './write.js'

/** Each integration passes on its provider's own word. */
const STOPS: readonly (readonly [RegExp, AssistantMessage['stop']])[] = [
  [/^(?:length|max_tokens)$/i, 'length'],
  [/^model_context_window_exceeded$/, 'window'],
  [/^(?:content_filter|refusal|safety)$/i, 'refusal'],
]

function reply(response: unknown): AssistantMessage {
  if (!AIMessage.isInstance(response)) throw notAReply(FORMAT, response)
  const { finish_reason, stop_reason = finish_reason, model, model_name = model } = asFields(response.response_metadata)
  const { input_tokens, output_tokens, input_token_details, output_token_details } = asFields(response.usage_metadata)
  const input = asCount(input_tokens)
  const usage = {
    output: asCount(output_tokens) ?? 0,
    cacheRead: asCount(asFields(input_token_details).cache_read),
    cacheWrite: asCount(asFields(input_token_details).cache_creation),
    reasoning: asCount(asFields(output_token_details).reasoning),
  }
  return defined({
    ...readReply(response),
    model: asText(model_name),
    stop:
      STOPS.find(([word]) => word.test(String(stop_reason)))?.[1] ??
      (response.tool_calls?.length ? 'tool-call' : 'end'),
    usage: input === undefined ? undefined : defined({ input, ...usage }),
  })
}

function streamedReply(chunks: readonly unknown[]): AssistantMessage {
  if (chunks.length === 0) throw cutOff(FORMAT)
  return reply((chunks as AIMessageChunk[]).reduce((whole, chunk) => whole.concat(chunk)))
}

/** LangChain's messages. */
export const langChain: ProviderCodec<{ messages: BaseMessage[] }> = defineCodec({
  name: FORMAT,
  opensWithUser: true,
  historyKey: 'messages',
  takesFreeText: () => false,
  read,
  write,
  reply,
  streamedReply,
})
