import { z } from 'zod'
import { idSchema, labelsSchema } from '#core'

/** What every adapter takes. */
export const adapterShape = {
  /** The context window, for a model that the meter's table lacks, or to stay under the model's own. */
  window: z.int().positive().optional(),
  /** The tokens kept free for the reply. By default the request's own cap, if it has one. */
  outputReserve: z.int().nonnegative().optional(),
  /** What another conversation under the same id gets: a linked session of its own, or `session-mismatch`. */
  onMismatch: z.enum(['link', 'fail']).default('link'),
  /** Set on the session and on those linked to it, so that they can be listed and erased by them. */
  labels: labelsSchema.optional(),
  /** The session whose sub-agent this one is. A new session records it, and inherits its labels. */
  parent: idSchema.optional(),
  /** `pass` sends the host's request as it is. The next call that reaches the database stores what was missed. */
  whenDatabaseDown: z.enum(['fail', 'pass']).default('fail'),
}

export const sessionSchema = z
  .string({ error: 'a session id is missing; give each conversation its own, such as the id of its chat' })
  .min(1, 'the session id is empty')

export type AdapterOptions = z.input<z.ZodObject<typeof adapterShape>>

/** `session` names one conversation. */
export type SessionOptions = AdapterOptions & { session: string }
