import { type Abortable, assistantMessage, type Context, type ToolCall, type ToolResult, withCaller } from '#core'
import type { ProviderCodec } from '#formats'

/** Runs one of Foldback's tools, in the conversation under the host's `id` in which the model called it. */
export async function runTool(ctx: Context, id: string, call: ToolCall, options: Abortable = {}): Promise<ToolResult> {
  return withCaller(ctx.sessions, id, call, (session) => ctx.tools.run(session, call, options), options)
}

/** A result as the messages that follow its call in a request. That is more than one where pictures must stand apart. */
export function writeResult(codec: ProviderCodec, call: ToolCall, result: ToolResult): unknown[] {
  const write = (...rest: ToolResult[]): unknown[] =>
    codec.history({ header: {}, messages: [assistantMessage([call]), ...rest] })
  // Written alone, the call is followed by one "outcome unknown" result, which shows where the call's own items end.
  return write(result).slice(write().length - 1)
}
