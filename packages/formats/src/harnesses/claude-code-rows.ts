import {
  type AssistantMessage,
  type ContentBlock,
  type Fields,
  type Header,
  isFields,
  type Message,
  userMessage,
} from '#core'
import { readPart, readReplyBlock, readUserSide } from '../anthropic/read.js'
import { outcomeOf } from '../anthropic/reply.js'
import { badInput, readContent } from '../content.js'
import { asFields, asList, asText } from '../json.js'
import { recordedTool, timeOf } from './harness.js'

/** The model of a reply that Claude Code wrote itself, such as the text of an API error. */
const SYNTHETIC = '<synthetic>'

interface RowMetadata {
  readonly id: string
  /** Its place in the file. */
  readonly index: number
  readonly parent: string | undefined
  readonly time: number | undefined
  readonly cwd: string | undefined
}

/** One reply is written as a row for each block, and its rows share a `key`. */
export type ReplyRow = RowMetadata & { readonly kind: 'reply'; readonly key: string; readonly reply: AssistantMessage }
export type UserRow = RowMetadata & { readonly kind: 'user'; readonly messages: readonly Message[] }
/** `keptFrom` is the first row that the compaction left as it was. */
type BoundaryRow = RowMetadata & { readonly kind: 'boundary'; readonly keptFrom: string | undefined }
type SummaryRow = RowMetadata & { readonly kind: 'summary'; readonly content: ContentBlock[] }
type PromptRow = RowMetadata & { readonly kind: 'prompt'; readonly header: Header }
export type Row = ReplyRow | UserRow | BoundaryRow | SummaryRow | PromptRow

export function metadataOf(record: Fields, id: string, index: number): RowMetadata {
  // A compaction boundary has no `parentUuid`: `logicalParentUuid` names the last row before the compaction.
  const parent = asText(record.parentUuid) ?? asText(record.logicalParentUuid)
  const isBoundary = record.subtype === 'compact_boundary'
  return {
    id,
    index,
    parent: parent ?? (isBoundary ? '' : undefined),
    time: timeOf(record.timestamp),
    cwd: asText(record.cwd),
  }
}

function replyOf({ isApiErrorMessage }: Fields, message: Fields): AssistantMessage {
  const blocks = readContent(message.content, readReplyBlock)
  const outcome = message.model === SYNTHETIC ? {} : outcomeOf(message)
  return {
    role: 'assistant',
    source: 'model',
    blocks,
    ...outcome,
    ...(isApiErrorMessage === true && { stop: 'error' }),
  }
}

function userSideOf(content: unknown, { isMeta, origin }: Fields): Message[] {
  const { kind = 'human' } = asFields(origin)
  const messages = readUserSide(content)
  if (!isMeta && kind === 'human') return messages
  return messages.map((message) => (message.role === 'user' ? userMessage(message.blocks, 'harness') : message))
}

function promptOf({ systemPrompt, tools }: Fields): Header {
  const specs = asList(tools).flatMap((tool) => {
    const { name, description, input_schema } = asFields(asFields(tool).schema)
    return recordedTool(name, description, input_schema)
  })
  const system = asList(systemPrompt).filter(asText).join('\n\n')
  return { system: system || undefined, tools: specs.length > 0 ? specs : undefined }
}

/** Undefined for a record that holds nothing of the conversation. */
export function readRow(record: Fields, metadata: RowMetadata): Row | undefined {
  const { type, subtype, message, attachment, requestId } = record
  if (subtype === 'compact_boundary') {
    const { headUuid } = asFields(asFields(record.compactMetadata).preservedSegment)
    return { ...metadata, kind: 'boundary', keptFrom: asText(headUuid) }
  }
  // What a person types while the agent is at work reaches the model as an attachment.
  const attached = asFields(attachment)
  if (attached.type === 'queued_command')
    return { ...metadata, kind: 'user', messages: userSideOf(attached.prompt, attached) }
  if (attached.type === 'prompt_snapshot') return { ...metadata, kind: 'prompt', header: promptOf(attached) }
  // Newer versions record an attachment, such as CLAUDE.md, in the words that the model was shown.
  const shown = asList(record.rendered).flatMap((piece) => readContent(asFields(piece).content, readPart))
  if (attachment && shown.length > 0) return { ...metadata, kind: 'user', messages: [userMessage(shown, 'harness')] }
  const isMessage = type === 'user' || type === 'assistant'
  if (!isMessage && !('role' in asFields(message))) return undefined
  if (!isMessage || !isFields(message)) throw badInput('its type does not go with its message')
  if (type === 'assistant') {
    const key = `${asText(message.id) ?? metadata.id} ${asText(requestId)}`
    return { ...metadata, kind: 'reply', key, reply: replyOf(record, message) }
  }
  if (record.isCompactSummary) return { ...metadata, kind: 'summary', content: readContent(message.content, readPart) }
  return { ...metadata, kind: 'user', messages: userSideOf(message.content, record) }
}
