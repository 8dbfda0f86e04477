// Kinds of file that people may take for a transcript that we read. Naming the kind saves them a hunt for a typo.
import { type Fields, type FoldbackError, isFields } from '#core'
import { badInput } from '../content.js'
import { asFields, asList, asText, typeOf } from '../json.js'

type Kind<Sign> = readonly [name: string, sign: Sign]
type Sign = (wire: Fields, type: string) => boolean

const has = (wire: unknown, ...keys: string[]): boolean => keys.every((key) => key in asFields(wire))
const first = (list: unknown): Fields => asFields(asList(list)[0])

/** By one of a file's first records. No record that we read has any of these signs. */
const RECORDS: readonly Kind<Sign>[] = [
  ['a session of Gemini CLI', (it) => has(it, 'sessionId', 'projectHash')],
  ['a session of Qwen Code', (it) => has(it, 'parentUuid') && has(it.message, 'parts') && !has(it.message, 'content')],
  ['a session of OpenCode', (it) => [it, first(it.messages)].some((message) => has(message, 'info', 'parts'))],
  ['a session of Copilot CLI', (it, type) => type === 'session.start' && has(it, 'data')],
  ['a chat of Copilot in VS Code', (it) => [it, it.v].some((chat) => has(chat, 'responderUsername', 'requests'))],
  ['a session of Cursor', (it) => has(it, 'role') && has(it.message, 'content') && !has(it, 'content') && !it.type],
  ['a session of Factory Droid', (it, type) => type === 'session_start' && has(it, 'id', 'cwd')],
  ['a session of Kimi CLI', ({ role }) => role === '_checkpoint' || role === '_system_prompt'],
  [
    "OpenHands' events",
    (it) => has(it, 'source') && /^(?:SystemPrompt|Message|Action)Event$/.test(asText(it.kind) ?? ''),
  ],
  ["Cline's ui_messages.json (give the api_conversation_history.json beside it)", (it) => has(it, 'ts', 'say')],
  [
    "the output of codex exec --json (give the rollout in Codex's sessions folder)",
    (_, type) => type === 'thread.started',
  ],
  ['an export of ChatGPT', (it) => isFields(it.mapping) && (has(it, 'current_node') || has(it, 'title'))],
  ['an export of Claude.ai', (it) => has(it, 'chat_messages', 'uuid')],
  ['an export of Open WebUI', (it) => has(asFields(it.chat).history, 'messages')],
  ['a data set in the form of ShareGPT', (it) => has(first(it.conversations), 'from', 'value')],
  ['a trajectory in ATIF', (it) => asText(it.schema_version)?.startsWith('ATIF') === true],
  ['a request to Gemini', (it) => has(first(it.contents), 'parts')],
  ['a trace of Langfuse', (it) => Array.isArray(it.observations) && (has(it, 'trace') || has(it, 'projectId'))],
  ['a trace of LangSmith', (it) => has(it, 'run_type', 'inputs')],
  ['an export of OpenTelemetry (OTLP)', (it) => has(it, 'resourceSpans') || has(it, 'resourceLogs')],
  ['an HTTP archive (HAR)', (it) => has(it.log, 'entries', 'creator')],
]

/** By a message or a content part. The first row that matches counts. */
export const FOREIGN_MARKS: readonly Kind<Sign>[] = [
  ["pi's messages, without their session", (it, type) => it.role === 'toolResult' || type === 'toolCall'],
  ['the Vercel AI SDK', (it) => has(it, 'toolCallId')],
  ['Goose', (_, type) => type === 'toolRequest' || type === 'toolResponse'],
  ['Bedrock Converse', (it) => has(it, 'toolUse') || has(it, 'toolResult')],
  ['Pydantic AI', (it) => has(first(it.parts), 'part_kind')],
  ["the Vercel AI SDK's UI messages", (it) => has(first(it.parts), 'type') && !has(it, 'content')],
  ['Gemini', (it) => has(it, 'parts') && !has(it, 'content')],
  ['ShareGPT', (it) => has(it, 'from', 'value') && !has(it, 'role')],
  ['LangChain', (it, type) => !has(it, 'role') && (has(it, 'lc', 'kwargs') || type === 'human' || type === 'ai')],
]

/** By how a text opens, once it has failed to read as JSON. */
const TEXTS: readonly Kind<RegExp>[] = [
  ["Aider's chat history", /^\s*# aider chat started at /],
  ['Markdown', /^\s*(?:<!--.*-->\s*)*#{1,6} /],
  ['HTML', /^\s*<(?:!doctype html|html)/i],
]

/** Without tools, Bedrock's messages differ from others only in that no part has a type. */
export function isPlainConverse(messages: readonly unknown[]): boolean {
  const parts = messages.map((message) => first(asFields(message).content))
  return parts.length > 0 && parts.every((part) => has(part, 'text') && !has(part, 'type'))
}

export function cannotRead(kind: string): FoldbackError {
  return badInput(`it is ${kind}, which Foldback does not read`)
}

export function foreignRecord(record: Fields): string | undefined {
  return RECORDS.find(([, matches]) => matches(record, typeOf(record)))?.[0]
}

/** The kind of a file that is not JSON, from its first bytes. */
export async function foreignFile(head: Buffer): Promise<string | undefined> {
  const opening = head.toString()
  const text = TEXTS.find(([, pattern]) => pattern.test(opening))
  if (text) return text[0]
  const extension = await (await import('./file-type.inlined.js')).extensionOf(head)
  return extension && `a file of the type ${extension}`
}
