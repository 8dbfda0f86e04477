import { anthropic } from './anthropic/codec.js'
import type { ProviderCodec } from './codec.js'
import { openaiChat } from './openai-chat/codec.js'
import { openaiResponses } from './openai-responses/codec.js'

/** The formats in which a request can be written. */
export const codecs = { 'openai-chat': openaiChat, 'openai-responses': openaiResponses, anthropic } as const

export type CodecName = keyof typeof codecs

/** A harness that speaks to one provider keeps that provider's format. */
const SPOKEN = new Map<string, ProviderCodec>([
  ...Object.entries(codecs),
  ['claude-code', anthropic],
  ['codex', openaiResponses],
])

/** The codec that loses least of a transcript in `format`. */
export function nearestCodec(format: string): ProviderCodec {
  return SPOKEN.get(format) ?? openaiChat
}
