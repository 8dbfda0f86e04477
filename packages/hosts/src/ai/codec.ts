import type { wrapLanguageModel } from 'ai'
import { defineCodec, type ProviderCodec } from '#formats'
import { FORMAT, read } from './read.js'
import { reply, streamedReply } from './reply.js'
import { write } from './write.js'

/** A model of the newest specification that the installed SDK has. */
export type AiSdkModel = ReturnType<typeof wrapLanguageModel>
export type AiSdkCallOptions = Parameters<AiSdkModel['doGenerate']>[0]
export type AiSdkBody = Pick<AiSdkCallOptions, 'prompt' | 'tools' | 'maxOutputTokens'>

/**
 * The prompt that Vercel's AI SDK hands to a language model, in its v3 or v4 specification. A reply is what `doGenerate`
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
