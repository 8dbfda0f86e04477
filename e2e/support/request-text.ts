/** Keys whose values a model does not read as text. */
const UNREAD = new Set([
  'signature',
  'encrypted_content',
  'data',
  'url',
  'image_url',
  'file_data',
  'id',
  'call_id',
  'tool_call_id',
  'tool_use_id',
  'type',
  'role',
])

/** Every text that a request body shows the model, found without the codecs' or the meter's help. */
export function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, item]) => (UNREAD.has(key) ? [] : textsIn(item)))
}
