import type { Fields } from '#core'
import { typeOf } from '../json.js'

export const FORMAT = 'openai-responses'
/** Stands between the parts of a reasoning summary. */
export const PARAGRAPH = '\n\n'

/** An item by which the model asks the host to act. The item that answers it has `_output` added to its type. */
export interface CallKind {
  /** The field that holds its arguments. */
  readonly key: string
  /** Set if the provider defines the tool: then the item has no name, and its arguments are an object. */
  readonly name?: string
}

export const FUNCTION_CALL = 'function_call'
export const CUSTOM_CALL = 'custom_tool_call'

export const CALLS = new Map<unknown, CallKind>([
  [FUNCTION_CALL, { key: 'arguments' }],
  [CUSTOM_CALL, { key: 'input' }],
  ['local_shell_call', { key: 'action', name: 'local_shell' }],
  ['shell_call', { key: 'action', name: 'shell' }],
  ['apply_patch_call', { key: 'operation', name: 'apply_patch' }],
  ['computer_call', { key: 'action', name: 'computer' }],
])

/** The type of the call that an item of this type answers, if it answers one. */
export function callAnswered(type: unknown): string | undefined {
  const call = typeof type === 'string' && type.endsWith('_output') ? type.slice(0, -'_output'.length) : undefined
  return CALLS.has(call) ? call : undefined
}

const HOST_TYPES =
  /^(?:compaction(?:_trigger)?|additional_tools|configuration_update|reasoning_deadline|current_time_reminder|agent_message)$/
const MODEL_TYPES = /^(?:\w+_call|mcp_(?:list_tools|approval_request)|item_reference|program|)$/

/** Whether an item answers an earlier one, as an output or an approval does. */
export function isAnswer(item: unknown): boolean {
  return /_(?:output|response)$/.test(typeOf(item))
}

/** Of the items that we do not read, those that are known to come from the host's side. */
export function isHostItem(item: unknown): boolean {
  return HOST_TYPES.test(typeOf(item)) || isAnswer(item)
}

/** Whether nothing tells which side an item comes from. One with no type is a reference to an earlier reply's item. */
export function isUnknownItem(item: Fields): boolean {
  const { type = 'message', role } = item
  if (type === 'message' && role !== undefined) return false
  return type !== 'reasoning' && !MODEL_TYPES.test(typeOf(item)) && !isHostItem(item)
}
