import { abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { AssistantMessage } from '../model/message.js'
import type { Codec } from '../seams/codec.js'
import type { WithLlm } from '../seams/llm.js'
import { logChunks, logCutOff } from './chunks.js'
import type { Session } from './session.js'
import { refusedWith, type Transport } from './step-loop.js'

/** Chunks are logged this many at a time, and a log may pack each batch into one row. */
const CHUNKS_PER_BATCH = 128

/** Sends a request. It returns the provider's response, or an async iterable of its chunks. */
export type Send<Body> = (body: Body, signal: AbortSignal | undefined) => unknown

export interface StepOptions extends WithLlm {
  /** Sees each chunk of a streamed reply as it comes. */
  onChunk?: ((chunk: unknown) => void) | undefined
}

function isStream(response: unknown): response is AsyncIterable<unknown> {
  return typeof response === 'object' && response !== null && Symbol.asyncIterator in response
}

/** Reads a stream to its end and logs its chunks, also those before a failure. */
async function readStream(
  session: Session,
  codec: Codec,
  stream: AsyncIterable<unknown>,
  { signal, onChunk, basis }: StepOptions & { basis: number },
): Promise<AssistantMessage> {
  const chunks: unknown[] = []
  const request = { codec, basis }
  let logged = 0
  // A text may run from one batch into the next, so chunks wait for the end wherever something is erased from them.
  const batchSize = session.host.eraser.isIdle ? CHUNKS_PER_BATCH : Number.POSITIVE_INFINITY
  // An abort ends the wait for a batch, and not its write.
  const logBatch = (): Promise<unknown> => {
    const batch = chunks.slice(logged)
    logged = chunks.length
    return abortable(logChunks(session, request, batch), signal)
  }
  const iterator = stream[Symbol.asyncIterator]()
  const next = (): Promise<IteratorResult<unknown>> => abortable(iterator.next(), signal)
  try {
    for (let item = await next(); !item.done; item = await next()) {
      chunks.push(item.value)
      onChunk?.(item.value)
      if (chunks.length - logged >= batchSize) await logBatch()
    }
    await logBatch()
    return codec.streamedReply(chunks)
  } catch (error) {
    iterator.return?.().catch(() => undefined)
    if (chunks.length > 0) await logCutOff(session, request, chunks.slice(logged))
    throw error
  }
}

/** The transport of `session.step`: the caller's own function, whose response the codec reads to its end. */
export function sending<Body>(
  session: Session,
  codec: Codec<Body>,
  send: Send<Body>,
  options: StepOptions,
): Transport<Body, AssistantMessage> {
  const { signal } = options
  return async ({ body, basis, endsWithReply }) => {
    if (endsWithReply) {
      const what = `session "${session.id}" has no message for the model to answer`
      throw new FoldbackError('nothing-to-answer', `${what}; append a user message or a tool result first`)
    }
    try {
      const response = await abortable(send(body, signal), signal)
      const reply = isStream(response)
        ? await readStream(session, codec, response, { ...options, basis })
        : codec.reply(response)
      return { accept: (record) => record(reply) }
    } catch (error) {
      return refusedWith(error)
    }
  }
}
