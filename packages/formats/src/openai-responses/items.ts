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

/** Of the items that we do not read, those that come from the host's side. */
export function isHostItem(item: unknown): boolean {
  return /^(?:compaction|compaction_trigger|additional_tools|\w+_(?:output|response))$/.test(typeOf(item))
}
