import { z } from 'zod'

export const count = z.int().nonnegative()
const fields = z.record(z.string(), z.unknown())

/** The provider's fields that our messages have no place for. Only the codec of `format` reads them. */
export const nativeSchema = z.strictObject({
  format: z.string(),
  /** Goes back to the provider with each request, and so is counted. */
  sent: fields.optional(),
  /** Needed only to export the history as it was: a harness's own keys, or the form that the content had. */
  unsent: fields.optional(),
})
const native = nativeSchema.optional()

/** Set on a message that a redaction has changed: the hash in its ref, which its data no longer gives. */
const originalHash = z
  .string()
  .regex(/^[0-9a-f]{5}$/)
  .optional()

/** Marks a block as a placeholder. `preview` is what is left of the original; no `ref` means that it is not in this log. */
const offloadedSchema = z.strictObject({
  preview: z.string(),
  ref: z.string().optional(),
  /** How many code points of the preview stand before the cut. */
  gap: count.optional(),
})
const metadata = z.strictObject({ offloaded: offloadedSchema }).optional()

export const textBlockSchema = z.strictObject({ type: z.literal('text'), text: z.string(), metadata, native })

/** `signature` is whatever proves the reasoning to its provider: a signature, or the encrypted reasoning itself. */
const reasoningBlockSchema = z.strictObject({
  type: z.literal('reasoning'),
  text: z.string(),
  signature: z.string().optional(),
  /** Text was erased from it, so it has lost its signature, and is never sent. */
  altered: z.literal(true).optional(),
  native,
})

/** `arguments` is the text that the model wrote: usually JSON, but free text for some tools, and sometimes broken. */
const toolCallBlockSchema = z.strictObject({
  type: z.literal('tool-call'),
  id: z.string(),
  name: z.string(),
  arguments: z.string(),
  metadata,
  native,
})

const mediaBlockSchema = z.strictObject({
  type: z.literal('media'),
  mediaType: z.string(),
  /** Base64. */
  data: z.string().optional(),
  url: z.string().optional(),
  native,
})

const opaqueBlockSchema = z.strictObject({
  type: z.literal('opaque'),
  format: z.string(),
  value: z.unknown(),
  /** Set on a compaction that the provider made: it stands for history, so it is never shortened. */
  compaction: z.literal(true).optional(),
})

const contentSchemas = [textBlockSchema, mediaBlockSchema, opaqueBlockSchema] as const
const contentSchema = z.discriminatedUnion('type', contentSchemas)
const blockSchema = z.discriminatedUnion('type', [...contentSchemas, reasoningBlockSchema, toolCallBlockSchema])

/** `input` is all that occupied the window, cached or not, and `output` includes reasoning. The rest break them down. */
export const usageSchema = z.strictObject({
  input: count,
  output: count,
  cacheRead: count.optional(),
  cacheWrite: count.optional(),
  reasoning: count.optional(),
})

export const userMessageSchema = z.strictObject({
  role: z.literal('user'),
  /** `engine` is a note that Foldback added; it is no part of the host's history. */
  source: z.enum(['human', 'harness', 'checkpoint', 'engine']),
  blocks: z.array(contentSchema),
  /** What a checkpoint's text was made from, for the next compaction to build on. */
  checkpoint: z.strictObject({ ref: z.string(), summary: z.string(), ledger: z.unknown().optional() }).optional(),
  originalHash,
  native,
})

export const assistantMessageSchema = z.strictObject({
  role: z.literal('assistant'),
  source: z.literal('model'),
  blocks: z.array(blockSchema),
  model: z.string().optional(),
  stop: z.enum(['end', 'tool-call', 'length', 'window', 'refusal', 'aborted', 'error']).optional(),
  usage: usageSchema.optional(),
  /** The head from which its request was derived. An imported reply has none, as this log did not make its request. */
  basis: count.optional(),
  /** The meter's `estimate` of that request. Beside `usage`, it shows how far off the meter is. */
  estimate: count.optional(),
  /**
   * Set if the host got this reply in another form: without the `calls` that Foldback answered itself, and joined to
   * the replies before it with `goesOn`, which the host never got on their own.
   */
  withheld: z.strictObject({ calls: z.array(z.string()), goesOn: z.literal(true).optional() }).optional(),
  originalHash,
  native,
})

export const toolResultSchema = z.strictObject({
  role: z.literal('tool'),
  source: z.enum(['harness', 'engine']),
  callId: z.string(),
  isError: z.boolean().optional(),
  blocks: z.array(contentSchema),
  originalHash,
  native,
})

export type Native = z.infer<typeof nativeSchema>
export type Offloaded = z.infer<typeof offloadedSchema>
export type TextBlock = z.infer<typeof textBlockSchema>
export type ReasoningBlock = z.infer<typeof reasoningBlockSchema>
export type ToolCall = z.infer<typeof toolCallBlockSchema>
export type MediaBlock = z.infer<typeof mediaBlockSchema>
export type OpaqueBlock = z.infer<typeof opaqueBlockSchema>
export type ContentBlock = z.infer<typeof contentSchema>
export type Block = z.infer<typeof blockSchema>
export type Usage = z.infer<typeof usageSchema>
export type UserMessage = z.infer<typeof userMessageSchema>
export type AssistantMessage = z.infer<typeof assistantMessageSchema>
export type ToolResult = z.infer<typeof toolResultSchema>
export type Message = UserMessage | AssistantMessage | ToolResult

function blocksOf<B extends Block>(content: string | readonly B[]): (B | TextBlock)[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : [...content]
}

export function userMessage(
  content: string | readonly ContentBlock[],
  source: UserMessage['source'] = 'human',
): UserMessage {
  return { role: 'user', source, blocks: blocksOf(content) }
}

export function assistantMessage(content: string | readonly Block[]): AssistantMessage {
  return { role: 'assistant', source: 'model', blocks: blocksOf(content) }
}

export function toolResult(
  callId: string,
  content: string | readonly ContentBlock[],
  { isError }: { isError?: boolean } = {},
): ToolResult {
  return { role: 'tool', source: 'harness', callId, ...(isError && { isError }), blocks: blocksOf(content) }
}

/** A message's text blocks, joined by line breaks. */
export function textOf({ blocks }: { blocks: readonly Block[] }): string {
  return blocks.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n')
}

export function toolCalls(message: Message): ToolCall[] {
  const calls: ToolCall[] = []
  if (message.role !== 'assistant') return calls
  // Every step asks this of every reply, and V8's `filter` is six times as slow on a frozen list.
  for (let index = 0; index < message.blocks.length; index++) {
    const block = message.blocks[index]
    if (block?.type === 'tool-call') calls.push(block)
  }
  return calls
}

export function isTextBlock(block: Block): block is TextBlock {
  return block.type === 'text'
}

/** Whether the message is a reply that made this call, and its host never saw it. */
export function isWithheld(message: Message | undefined, callId: string): boolean {
  return message?.role === 'assistant' && Boolean(message.withheld?.calls.includes(callId))
}
