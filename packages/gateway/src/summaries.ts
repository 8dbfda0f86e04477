import { type AssistantMessage, type Fields, type Llm, parseJson } from '#core'
import { defineLlm } from '#hosts'
import type { Api } from './apis/api.js'
import { framesOf, isStream } from './events.js'

const LIMITS = { timeoutMs: 300_000, maxRetries: 2 }

/** A response that is no success, with the fields by which the SDKs' errors are read. */
export class UpstreamError extends Error {
  override readonly name = 'UpstreamError'
  readonly status: number
  readonly headers: Headers
  readonly error: unknown

  constructor({ status, headers }: Response, text: string) {
    super(`${status} ${text}`)
    this.status = status
    this.headers = headers
    this.error = parseJson(text)
  }
}

/** Reads all of a response, whether it streams or not. */
export async function replyIn(
  response: Response,
  asked: Fields,
  { endpoint: { codec } }: Api,
): Promise<AssistantMessage> {
  if (!response.ok) throw new UpstreamError(response, await response.text())
  if (!isStream(response, asked)) return codec.reply(await response.json())
  const chunks: Fields[] = []
  for await (const { chunk } of framesOf(response.body)) if (chunk) chunks.push(chunk)
  return codec.streamedReply(chunks)
}

/**
 * The caller's own model, as the one that summarizes. Its request is the client's, cut short and ended with our
 * instruction, so that it reads the cache which the client's calls have written.
 */
export function callersModel(
  api: Api,
  send: (body: Fields, signal: AbortSignal) => Promise<Response>,
  bodyWith: (history: unknown[]) => Fields,
  onReply: (reply: AssistantMessage) => void,
): Llm {
  return defineLlm(LIMITS, new AbortController().signal, async (call, signal) => {
    const body = api.forSummary(structuredClone(bodyWith(api.endpoint.codec.history(call))), call.maxOutputTokens)
    const reply = await replyIn(await send(body, signal), body, api)
    onReply(reply)
    return reply
  })
}
