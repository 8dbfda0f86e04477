// Server-sent events, in and out.
import { createParser } from 'eventsource-parser'
import { type Fields, isFields, parseJson } from '#core'
import { asText } from '#formats'

export interface Frame {
  /** The event, or a comment, as it goes on the wire. */
  readonly text: string
  /** Its data, if that is a JSON object. */
  readonly chunk?: Fields | undefined
  readonly isDone?: boolean
}

export const COMMENT = ': waiting\n\n'

function written(data: string, event: string | undefined, id?: string): string {
  const lines = data.split('\n').map((line) => `data: ${line}\n`)
  return `${event ? `event: ${event}\n` : ''}${id ? `id: ${id}\n` : ''}${lines.join('')}\n`
}

/** An event of our own making. The APIs whose chunks have a type name their events by it. */
export function eventFor(chunk: Fields): string {
  return written(JSON.stringify(chunk), asText(chunk.type))
}

/** A request for a stream may be answered with JSON, and some upstreams name no type for their streams. */
export function isStream(response: Response, asked: Fields): boolean {
  const type = response.headers.get('content-type') ?? ''
  return (
    response.body !== null && (type.includes('text/event-stream') || (Boolean(asked.stream) && !/json|html/.test(type)))
  )
}

export async function* framesOf(body: ReadableStream<Uint8Array> | null): AsyncGenerator<Frame, void> {
  const frames: Frame[] = []
  const parser = createParser({
    onEvent({ data, event, id }) {
      const chunk = parseJson(data)
      frames.push({
        text: written(data, event, id),
        chunk: isFields(chunk) ? chunk : undefined,
        isDone: data === '[DONE]',
      })
    },
    onComment: (comment) => frames.push({ text: `: ${comment}\n\n` }),
    onRetry: (ms) => frames.push({ text: `retry: ${ms}\n\n` }),
  })
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    parser.feed(text)
    yield* frames.splice(0)
  }
  // Some servers leave out the last blank line. An event that was cut in the middle stays unsent.
  parser.feed('\n\n')
  yield* frames.filter(({ chunk, isDone }) => chunk || isDone)
}
