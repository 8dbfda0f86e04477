export type { Bracket, BracketOptions, Decision } from './bracket.js'
export { afterChange, type Change, type Checkpoint } from './change.js'
export { Context, type ContextOptions, type InstalledPlugin } from './context.js'
export { ToolRules } from './effects/tool-rules.js'
export type { Effect, ToolRule } from './effects.js'
export type { CompactionEngine, CompactionResult, CompactOptions, Preview, Previews, Trigger } from './engine.js'
export { type ErrorCode, FoldbackError } from './errors.js'
export { type Event, type EventOf, type EventType, isEvent, type NewEvent, type Summary } from './events.js'
export type { Header, ToolSpec } from './header.js'
export type { ImportReport } from './import.js'
export {
  type Abortable,
  type Batch,
  type EventLog,
  type Lease,
  lockChange,
  type ReadOptions,
  type SessionInfo,
  type SessionLog,
} from './log.js'
export { MemoryLog } from './memory-log.js'
export {
  type AssistantMessage,
  assistantMessage,
  type Block,
  type ContentBlock,
  type Message,
  type ToolCall,
  type ToolResult,
  textOf,
  toolCalls,
  toolResult,
  type Usage,
  type UserMessage,
  userMessage,
} from './message.js'
export { offload, type Removal } from './offload.js'
export { classifyOverflow, type Overflow } from './overflow.js'
export { type Exchange, type Node, type Step, stepsOf } from './pairing.js'
export { isOffloaded, refOf } from './placeholder.js'
export { definePlugin, type Extensions, type Hooks, type Plugin, type Scope, type Services } from './plugin.js'
export type { Recovery } from './recovery.js'
export type {
  Codec,
  Conversation,
  Counter,
  Limits,
  Llm,
  LlmRequest,
  Prune,
  Pruner,
  PruneView,
  Summarizer,
  SummaryRequest,
  TokenMeter,
  Tool,
} from './seams.js'
export type { PreparedRequest, Session } from './session.js'
export type { Sessions } from './sessions.js'
export { type Projection, projected, type SessionState } from './state.js'
export type { Span } from './surface.js'
export type { SyncOptions, SyncReport } from './sync.js'
export { defineTool } from './tools.js'
export type { LogExport, Transcript, TranscriptEntry } from './transcript.js'
export { type Verification, verifyLog } from './verify.js'
