import type { Abortable } from '../base/waiting.js'
import type { ToolSpec } from '../model/header.js'
import type { ContentBlock, ToolCall } from '../model/message.js'
// biome-ignore lint/style/noRestrictedImports: a tool is handed the session in which it was called
import type { Session } from '../session/session.js'

export interface ToolOutput {
  readonly blocks: readonly ContentBlock[]
  readonly isError?: boolean
}

/** A tool that Foldback offers to the model. */
export interface Tool extends ToolSpec {
  run(call: ToolCall, session: Session, options: Abortable): Promise<ToolOutput>
}
