import { useLayoutEffect, useMemo, useState } from 'preact/hooks'
import { type Hit, Search } from '../model/search.js'
import type { Timeline } from '../model/timeline.js'

/** A long session is searched in turns of this length, so that typing goes on meanwhile. */
const TURN_MS = 30

/** Undefined while the search runs. When a live session grows, only what is new is searched. */
export function useHits(timeline: Timeline, pattern: RegExp | undefined): readonly Hit[] | undefined {
  // A report that was made anew, as after a redaction, shares no entry with the last.
  const search = useMemo(() => pattern && new Search(pattern), [pattern, timeline.report.entries[0]])
  const [turn, setTurn] = useState(0)
  const hits = useMemo(() => (search ? search.advance(timeline, TURN_MS) : []), [search, timeline, turn])
  useLayoutEffect(() => {
    if (hits) return
    const timer = setTimeout(() => setTurn(turn + 1))
    return () => clearTimeout(timer)
  }, [hits, turn])
  return hits
}
