import { z } from 'zod'
import { count, type Message, nativeSchema, textBlockSchema } from './message.js'

const tokens = z.int().positive()

const toolSpecSchema = z.strictObject({
  name: z.string(),
  description: z.string().optional(),
  /** A JSON Schema. */
  parameters: z.record(z.string(), z.unknown()).optional(),
  native: nativeSchema.optional(),
})

/** All that a request holds beside its messages, and the limits that it must keep to. */
export const headerSchema = z.strictObject({
  model: z.string().optional(),
  /** Who serves the model, such as `anthropic` or `bedrock`. It picks the tokenizer when the model's name does not. */
  provider: z.string().optional(),
  system: z.union([z.string(), z.array(textBlockSchema)]).optional(),
  tools: z.array(toolSpecSchema).optional(),
  window: tokens.optional(),
  /** A lower window that the provider stated in an error. It holds until the model or `window` changes. */
  learnedWindow: tokens.optional(),
  maxOutputTokens: tokens.optional(),
  outputReserve: count.optional(),
  /** Whether editing history invalidates the thinking after it. By default the model's name decides. */
  boundThinking: z.boolean().optional(),
  /** Whether the user and the assistant must take turns. By default the model's name decides, or a refusal sets it. */
  alternates: z.boolean().optional(),
  /** Set by adapters. The host owns the history, so only Foldback's own edits make it drop thinking. */
  hostOwned: z.boolean().optional(),
  /** The names of those of `tools` that plugins offer. Each leaves the list when its plugin does. */
  pluginTools: z.array(z.string()).optional(),
  /** The format in which the conversation was recorded. Commands print the nearest one by default. */
  format: z.string().optional(),
  /** The directory against which the agent's relative paths are read. */
  cwd: z.string().optional(),
  native: nativeSchema.optional(),
})

export type ToolSpec = z.infer<typeof toolSpecSchema>
export type Header = z.infer<typeof headerSchema>

/** Gives a header with the tools of the installed plugins after the host's own. */
export type DeclareTools = (header: Header) => Header

/** The header fields that a host's request sets. One that it omits is cleared, and its output cap becomes the reserve. */
export function statedBy({ model, system, tools, maxOutputTokens }: Header): Header {
  return { model, system, tools, maxOutputTokens, outputReserve: maxOutputTokens }
}

/** `header` with the fields that `changes` sets. Another model or window lifts a learned window, as `undefined` does. */
export function updateHeader(header: Header, changes: Header): Header {
  const given = Object.entries(changes).filter(([, value]) => value !== undefined)
  const { learnedWindow: _, ...unlearned } = header
  const { model = header.model, window = header.window } = changes
  const holds = model === header.model && window === header.window && !('learnedWindow' in changes)
  // A new list of tools is all the host's.
  const tools = changes.tools && header.pluginTools && { pluginTools: [] }
  return { ...(holds ? header : unlearned), ...tools, ...Object.fromEntries(given) }
}

/** A header and its messages: what a codec reads and writes. */
export interface Conversation {
  readonly header: Header
  readonly messages: readonly Message[]
}
