import { z } from 'zod'
import type { Event } from './events.js'

/** The event by which a session records that another conversation came under its id, and went to a session of its own. */
export const LINK_EVENT = 'session/link'

const linkSchema = z.object({
  session: z.string(),
  /** The fingerprint of that conversation's messages before its first reply. */
  opening: z.string(),
})
export type Link = z.infer<typeof linkSchema>

export function linkOf(event: Event): Link | undefined {
  return event.type === LINK_EVENT ? linkSchema.safeParse(event.data).data : undefined
}
