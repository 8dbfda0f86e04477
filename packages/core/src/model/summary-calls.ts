// The events that record Foldback's own calls to a model. They change nothing that the model sees, so a reader that
// does not know them carries them along.

import { z } from 'zod'
import type { Event, NewEvent } from './events.js'
import { count, usageSchema } from './message.js'

const CALL = 'summary/call'
const RESULT = 'summary/result'

const callSchema = z.object({
  /** `pass`, `draft`, `preview` or `prune`. */
  purpose: z.string(),
  summarizer: z.string(),
  model: z.string().optional(),
})

const resultSchema = z.object({
  /** The seq of its call. */
  call: count,
  outcome: z.enum(['answered', 'failed', 'aborted']),
  /** An HTTP status, a code or a name, and never a message. */
  error: z.string().optional(),
  model: z.string().optional(),
  usage: usageSchema.optional(),
})

export type LoggedCall = z.infer<typeof callSchema>
export type LoggedResult = z.infer<typeof resultSchema>

/** Logged before the request is sent. */
export function callEvent(data: LoggedCall): NewEvent {
  return { type: CALL, data }
}

/** A call has none if its worker died. */
export function resultEvent(data: LoggedResult): NewEvent {
  return { type: RESULT, data }
}

export function callIn({ type, data }: Event): LoggedCall | undefined {
  return type === CALL ? callSchema.safeParse(data).data : undefined
}

export function resultIn({ type, data }: Event): LoggedResult | undefined {
  return type === RESULT ? resultSchema.safeParse(data).data : undefined
}
