import { z } from 'zod'
import { LIMITS, labelsSchema } from '#core'
import type { GatewayCall } from './savings.js'

function callback<Type>(): z.ZodType<Type, Type> {
  return z.custom<Type>((value) => typeof value === 'function', 'expected a function')
}

export const optionsSchema = z.strictObject({
  /** The origin, and any start of a path, to which the client's path is added. By default a request goes to its own URL. */
  upstream: z.union([z.url({ protocol: /^https?$/ }), callback<(request: Request) => string>()]).optional(),
  /** How the upstream is called. */
  fetch: callback<typeof fetch>().optional(),
  /** The context window, for a model that the meter's table lacks, or to stay under the model's own. */
  window: z.int().positive().optional(),
  /** The tokens kept free for the reply. By default the request's own cap, if it has one. */
  outputReserve: z.int().nonnegative().optional(),
  /** `upstream` asks the caller's own model with the caller's credential. `installed` leaves summaries to the context. */
  summarizer: z.enum(['upstream', 'installed']).default('upstream'),
  /** Declares `retrieve_context`, and any tools of plugins, and answers them inside the call. */
  retrieval: z.boolean().default(true),
  /** Sends the client's own request, and records what would have been sent. */
  shadow: z.boolean().default(false),
  /** Whose sessions a request may reach. By default each credential has its own, at each upstream. */
  tenant: z.union([z.string().min(1), callback<(request: Request) => string | Promise<string>>()]).optional(),
  /** The key with which credentials are hashed. All workers on one database need the same. */
  secret: z.string().min(1).optional(),
  labels: labelsSchema.optional(),
  /** The most that a body may hold, packed or unpacked. */
  maxBodyBytes: z.int().positive().max(LIMITS.requestBytes).default(LIMITS.requestBytes),
  /** How often a client that streams gets a sign of life while it waits for a pass. */
  keepAliveMs: z.int().positive().default(10_000),
  /** Told of each call to a model, the client's or ours. It gets no content. */
  onCall: callback<(call: GatewayCall) => void>().optional(),
})

export type GatewayOptions = z.input<typeof optionsSchema>
export type Options = z.output<typeof optionsSchema>
