/** Where SDKs put the provider's words. The request that an error may also hold is never read. */
const TELLING_FIELDS = [
  'status',
  'statusCode',
  'name',
  'type',
  'code',
  'error_code',
  'message',
  'detail',
  'n_prompt_tokens',
  'n_ctx',
  'responseBody',
  'error',
  'details',
  'metadata',
  'raw',
  'cause',
  'lastError',
  'body',
  'data',
]
const MAX_DEPTH = 5
const MAX_FIELD_LENGTH = 4000

/** What an error of any SDK says, through its causes, as lines of `field: words`. */
export function wordsOf(value: unknown, depth = 0): string {
  if (typeof value === 'string' || typeof value === 'number') return String(value).slice(0, MAX_FIELD_LENGTH)
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return ''
  return TELLING_FIELDS.flatMap((field) => {
    const words = wordsOf(Reflect.get(value, field), depth + 1)
    return words ? [`${field}: ${words}`] : []
  }).join('\n')
}

/** The HTTP status in an error's words: a field of its own, or the opening of its message. */
export function statusIn(words: string): number | undefined {
  const digits = /(?:^|\b(?:status|statusCode|code|message): )([45]\d\d)\b/.exec(words)?.[1]
  return digits ? Number(digits) : undefined
}
