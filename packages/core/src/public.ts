export type { Abortable } from './base/waiting.js'
export type { Bracket, BracketOptions, Decision } from './compaction/bracket.js'
export { afterChange, type Change, type Checkpoint } from './compaction/change.js'
export type { Recovery } from './compaction/recovery.js'
export type { Filter } from './erase/eraser.js'
export type { Catalogue, CatalogueQuery, SessionPage } from './log/catalogue.js'
export type { HistoryEntry } from './log/history.js'
export {
  type Batch,
  type EventLog,
  type Lease,
  lockChange,
  type ReadOptions,
  type Rewrite,
  type SessionInfo,
  type SessionLog,
} from './log/log.js'
export { type Verification, verifyLog } from './log/verify.js'
export { type ErrorCode, FoldbackError } from './model/errors.js'
export { type Event, type EventOf, type EventType, isEvent, type NewEvent, type Summary } from './model/events.js'
export type { Conversation, Header, ToolSpec } from './model/header.js'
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
} from './model/message.js'
export type { Labels } from './model/names.js'
export { type Exchange, type Node, type Step, stepsOf } from './model/pairing.js'
export type { LogExport, Transcript, TranscriptEntry } from './model/transcript.js'
export type { Waiting } from './observing/waits.js'
export { Context, type ContextOptions, type InstalledPlugin } from './plugins/context.js'
export { MemoryLog } from './plugins/memory-log.js'
export { definePlugin, type Extensions, type Hooks, type Plugin, type Scope, type Services } from './plugins/plugin.js'
export { defineTool } from './plugins/tools.js'
export type { Codec } from './seams/codec.js'
export type { CompactionEngine, CompactionResult, CompactOptions, Preview, Previews, Trigger } from './seams/engine.js'
export type { Llm, LlmRequest } from './seams/llm.js'
export type { Counter, Limits, TokenMeter } from './seams/meter.js'
export type { Prune, Pruner, PruneView } from './seams/pruner.js'
export type { Summarizer, SummaryRequest } from './seams/summarizer.js'
export type { Tool } from './seams/tool.js'
export type { Effect, ToolRule } from './seams/tool-rule.js'
export type { ImportReport } from './session/import.js'
export type { RedactionReport, RedactOptions } from './session/redact.js'
export type { Session } from './session/session.js'
export type { Sessions } from './session/sessions.js'
export type { PreparedRequest } from './session/step-loop.js'
export type { SyncOptions } from './session/sync.js'
export type { SyncReport } from './session/sync-planner.js'
export { sumUsage, type UsageOptions, type UsageReport } from './session/usage.js'
export { offload, type Removal } from './shorten/offload.js'
export { isOffloaded, refOf } from './shorten/placeholder.js'
export { type Projection, projected, type SessionState } from './surface/state.js'
export type { Span } from './surface/surface.js'
