// Reads from the gateway that served the page, again and again while the page is in view.
import { useEffect, useState } from 'preact/hooks'
import type { Listing, Update } from '../src/inspect/report.js'

const EVERY_MS = 1000

export interface Polled<Value> {
  readonly value?: Value | undefined
  /** Why the value is missing or out of date. */
  readonly trouble?: string | undefined
}

type Query = Record<string, string | undefined>

/** The page must not go on showing what is gone, or what its reader may no longer see. */
class Gone extends Error {}

/** Undefined if nothing has changed. */
async function ask<Value>(path: string, query: Query, signal: AbortSignal): Promise<Value | undefined> {
  const given = Object.entries(query).filter((pair): pair is [string, string] => pair[1] !== undefined)
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { signal }).catch(() => {
    throw new Error('The gateway does not answer, so this may be out of date.')
  })
  if (!response.ok) throw new ([401, 404].includes(response.status) ? Gone : Error)(await response.text())
  return response.status === 204 ? undefined : response.json()
}

function usePolled<Value>(
  next: (last: Value | undefined, signal: AbortSignal) => Promise<Value | undefined>,
): Polled<Value> {
  const [polled, setPolled] = useState<Polled<Value>>({})
  useEffect(() => {
    const stop = new AbortController()
    let last: Polled<Value> = {}
    async function poll(): Promise<void> {
      if (stop.signal.aborted) return
      if (!document.hidden || !last.value) {
        const now: Polled<Value> = await next(last.value, stop.signal).then(
          (value) => ({ value: value ?? last.value }),
          (error: Error) => ({ value: error instanceof Gone ? undefined : last.value, trouble: error.message }),
        )
        if (now.value !== last.value || now.trouble !== last.trouble) setPolled(now)
        last = now
      }
      setTimeout(poll, EVERY_MS)
    }
    void poll()
    return () => stop.abort()
  }, [])
  return polled
}

/** Both hooks keep the arguments of their first call: to ask for something else, give the component another key. */
export function useListing(cursor: string | undefined): Polled<Listing> {
  return usePolled<Listing>((_, signal) => ask('sessions', { cursor }, signal))
}

export function useReport(id: string, tenant: string | undefined): Polled<Update> {
  return usePolled<Update>(async (last, signal) => {
    const update = await ask<Update>('session', { id, tenant, cursor: last?.cursor }, signal)
    if (!update?.continues || !last) return update
    return {
      ...update,
      entries: last.entries.concat(update.entries),
      headers: last.headers.concat(update.headers),
      frames: last.frames.concat(update.frames),
      changes: last.changes.concat(update.changes),
    }
  })
}
