import { type Abortable, unlessFailed } from '#core'

/** A stream of which some chunks have been read already. */
export interface Begun<Chunk> extends Abortable {
  /** The chunks so far. The rest are added as they are passed on. */
  readonly seen: Chunk[]
  readonly source: AsyncIterator<Chunk>
}

export interface Passing<Chunk> {
  /** Gives all of the chunks. `finish` runs once, however they end, and is told of a failure. */
  start(finish: (failure?: { error: unknown }) => Promise<void>): AsyncIterableIterator<Chunk>
  /** Settles as `finish` does. */
  readonly ended: Promise<void>
}

export function passingOn<Chunk>({ seen, source, signal }: Begun<Chunk>): Passing<Chunk> {
  let settle!: (finishing: Promise<void>) => void
  const ended = new Promise<void>((resolve) => {
    settle = resolve
  })
  const quietly = unlessFailed(ended)
  const start: Passing<Chunk>['start'] = (finish) => {
    let isFinishing = false
    const end = (failure?: { error: unknown }): Promise<void> => {
      signal?.removeEventListener('abort', onAbort)
      if (!isFinishing) settle(finish(failure))
      isFinishing = true
      return quietly
    }
    // A reader that has aborted may never read again.
    const onAbort = (): unknown => end({ error: signal?.reason })
    signal?.addEventListener('abort', onAbort)
    if (signal?.aborted) onAbort()

    const unread = seen.slice()
    const read = async (): Promise<IteratorResult<Chunk>> => {
      if (unread.length > 0) return { value: unread.shift() as Chunk }
      const next = await source.next()
      if (next.done) await end()
      else seen.push(next.value)
      return next
    }
    // It is no generator, since one of those that has not begun, or that waits for a chunk, does not hear `return`.
    return {
      [Symbol.asyncIterator]() {
        return this
      },
      next: () => read().catch((error) => end({ error }).then(() => Promise.reject(error))),
      async return() {
        unread.length = 0
        await Promise.all([end(), source.return?.()])
        return { done: true, value: undefined }
      },
    }
  }
  return { start, ended }
}
