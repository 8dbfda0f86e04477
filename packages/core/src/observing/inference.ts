import { type Attributes, SpanKind } from '@opentelemetry/api'
import { vendorOf } from '#dialects'
import type { Conversation, Header } from '../model/header.js'
import type { AssistantMessage, Usage } from '../model/message.js'
import { Activity } from './activity.js'
import { inputContent, outputContent } from './content.js'
import { countTokens } from './instruments.js'
import type { Observer } from './observer.js'

/** Each is an attribute under `gen_ai.usage`, and a counter under `gen_ai.client.inference.usage`. */
const USAGE_NAMES: readonly (readonly [keyof Usage, string])[] = [
  ['input', 'input_tokens'],
  ['output', 'output_tokens'],
  ['cacheRead', 'cache_read.input_tokens'],
  ['cacheWrite', 'cache_write.input_tokens'],
  ['reasoning', 'reasoning.output_tokens'],
]

const FINISH_REASONS: Record<NonNullable<AssistantMessage['stop']>, string> = {
  end: 'stop',
  'tool-call': 'tool_call',
  length: 'length',
  window: 'length',
  refusal: 'content_filter',
  aborted: 'error',
  error: 'error',
}

export interface InferenceRequest {
  /** `agent` for the conversation's own request. */
  readonly purpose: string
  readonly header: Header
  /** Asked for only if content is captured. */
  conversation(): Conversation
  isCompacted?(): boolean
}

/** One request to a model, as the GenAI conventions describe it. */
export class Inference extends Activity {
  readonly #capturesContent: boolean

  constructor(observer: Observer, { purpose, header, conversation, isCompacted }: InferenceRequest) {
    const { model, maxOutputTokens } = header
    super({
      name: model ? `chat ${model}` : 'chat',
      kind: SpanKind.CLIENT,
      duration: 'gen_ai.client.inference.duration',
      dimensions: {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': vendorOf(header),
        ...(model && { 'gen_ai.request.model': model }),
        'foldback.purpose': purpose,
      },
      attributes: observer.attributes,
    })
    this.#capturesContent = observer.capturesContent
    this.describe(() => ({
      'gen_ai.request.max_tokens': maxOutputTokens,
      'gen_ai.conversation.compacted': isCompacted?.() || undefined,
      ...(this.#capturesContent && inputContent(conversation())),
    }))
  }

  /** Ends it with its reply. */
  answered(reply: AssistantMessage): void {
    if (this.isIdle) return
    const { model, stop, usage } = reply
    const reason = stop && FINISH_REASONS[stop]
    if (model) this.classify({ 'gen_ai.response.model': model })
    this.describe(() => ({
      'gen_ai.response.finish_reasons': reason && [reason],
      ...usageAttributes(usage),
      ...(this.#capturesContent && outputContent(reply, reason)),
    }))
    const dimensions = { ...this.dimensions, 'gen_ai.token.modality': 'unknown' }
    for (const [key, name] of USAGE_NAMES)
      countTokens(`gen_ai.client.inference.usage.${name}`, usage?.[key], dimensions)
    this.end()
  }
}

function usageAttributes(usage: Usage | undefined): Attributes {
  return Object.fromEntries(USAGE_NAMES.map(([key, name]) => [`gen_ai.usage.${name}`, usage?.[key]]))
}
