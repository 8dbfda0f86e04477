import { getHeapStatistics } from 'node:v8'
import { LimitError } from '#core'

/** V8 collects its garbage well before this share of the heap is in use, unless most of it is alive. */
const USABLE = 0.8
/** The heap's limit includes the space for new objects, which cannot hold what lasts. */
const YOUNG_BYTES = 48 * 2 ** 20

/**
 * Fails unless the heap has room for `bytes` more. A transcript is returned whole, and a heap that runs out ends the
 * process with no error that could be caught.
 */
export function checkRoom(bytes: number): void {
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics()
  if (used + bytes <= USABLE * (limit - YOUNG_BYTES)) return
  const heap = Math.round((limit - YOUNG_BYTES) / 2 ** 20)
  throw new LimitError(
    `it is too large for a heap of ${heap} MiB; allow more with NODE_OPTIONS=--max-old-space-size=MIB`,
  )
}
