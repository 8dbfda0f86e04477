import type { LanguageModel } from 'ai'
import { defineCodec, type ProviderCodec } from '#formats'
import { FORMAT, read } from './read.js'
import { reply, streamedReply } from './reply.js'
import { write } from './write.js'

export type AiSdkModel = Extract<LanguageModel, { specificationVersion: 'v3' }>
export type AiSdkCallOptions = Parameters<AiSdkModel['doGenerate']>[0]
export type AiSdkBody = Pick<AiSdkCallOptions, 'prompt' | 'tools' | 'maxOutputTokens'>

/**
 * The prompt that Vercel's AI SDK hands to a language model, in its v3 specification. A reply is what `doGenerate`
 * returns, and the chunks of a streamed one are the parts of `doStream`.
 */
export const aiSdk: ProviderCodec<AiSdkBody> = defineCodec({
  name: FORMAT,
  opensWithUser: true,
  resultsFollowCalls: false,
  historyKey: 'prompt',
  takesFreeText: ({ native }) => native?.sent?.input !== undefined,
  read,
  write,
  reply,
  streamedReply,
})
