/** A provider's word that a request was too large. */
export interface Overflow {
  /** `bytes` is a limit on the body, which only removing media is likely to meet. */
  readonly kind: 'tokens' | 'bytes'
  readonly limit?: number
  /** The size of the prompt alone, if the provider gave it. */
  readonly promptTokens?: number
}

/** Errors that speak of tokens or size, and that no smaller prompt cures. */
const LOOK_ALIKES = [
  /ThrottlingException|too many tokens, please wait/i,
  /rate limit reached|rate_limit_error|overloaded_error|insufficient_quota/i,
  /max_(?:completion_)?tokens\W* is too large|maximum allowed number of output tokens|request fewer output tokens/i,
  /minimum token count to start caching/i,
]

/** The first row that matches counts. Its groups `limit` and `prompt` give the numbers. */
const SIGNATURES: readonly (readonly [provider: string, pattern: RegExp, kind?: 'bytes'])[] = [
  ['Anthropic', /prompt is too long: (?<prompt>[\d,]+) tokens > (?<limit>[\d,]+)/i],
  ['Anthropic', /input length and `?max_tokens`? exceed context limit(?:: (?<prompt>\d+) \+ \d+ > (?<limit>\d+))?/i],
  ['Anthropic', /request_too_large|too many total text bytes/i, 'bytes'],
  ['OpenAI', /maximum context length is (?<limit>[\d,]+) tokens.{0,80}?resulted in (?<prompt>[\d,]+) tokens/is],
  [
    'DeepSeek',
    /maximum context length is (?<limit>[\d,]+) tokens.{0,120}?\((?<prompt>[\d,]+) in (?:the|your) messages/is,
  ],
  // OpenRouter's figure is its own guess, and vLLM's "at least" is only the limit plus one, so neither is read.
  ['OpenRouter, vLLM, Bedrock', /maximum context length is (?<limit>[\d,]+) tokens/i],
  [
    'OpenAI',
    /input tokens exceed the configured limit of (?<limit>[\d,]+) tokens(?:.{0,40}?resulted in (?<prompt>[\d,]+))?/is,
  ],
  [
    'Gemini',
    /input token count(?: \((?<prompt>\d+)\))?.{0,40}?exceeds the maximum number of tokens allowed(?: \(?(?<limit>\d+))?/is,
  ],
  ['llama.cpp', /n_prompt_tokens\W+(?<prompt>\d+)\W+n_ctx\W+(?<limit>\d+)/],
  ['llama.cpp', /exceed_context_size_error|exceeds the available context size/i],
  ['xAI', /maximum prompt length is (?<limit>[\d,]+) but the request contains (?<prompt>[\d,]+)/i],
  [
    'Mistral',
    /(?:contains (?<prompt>\d+) tokens.{0,40}?)?too large for model with (?<limit>\d+) maximum context length/is,
  ],
  ['OpenAI', /context_length_exceeded|exceeds the context window/i],
  ['Bedrock', /prompt is too long|input is too long for requested model|input tokens exceeded/i],
  [
    'Ollama',
    /prompt is longer than the context length|input length exceeds the context length|prompt too long; exceeded/i,
  ],
  [
    'Groq, Together, LM Studio',
    /reduce the length of the messages|(?:longer|greater) than the (?:model's )?context length/i,
  ],
  ['Cerebras, proxies', /\b413\b.{0,40}(?:no body|too large)/is, 'bytes'],
]

/** A single request above the allowance of a whole minute can never pass, however long it waits. */
const OVER_ALLOWANCE = /request too large.{0,200}?limit:? (?<limit>[\d,]+), requested:? (?<requested>[\d,]+)/is

/** Where SDKs put the provider's words. The request that an error may also hold is never read. */
const TELLING_FIELDS = [
  'name',
  'type',
  'code',
  'message',
  'n_prompt_tokens',
  'n_ctx',
  'responseBody',
  'error',
  'cause',
  'lastError',
  'body',
  'data',
]
const MAX_DEPTH = 5
const MAX_FIELD_LENGTH = 4000

function wordsOf(value: unknown, depth = 0): string {
  if (typeof value === 'string' || typeof value === 'number') return String(value).slice(0, MAX_FIELD_LENGTH)
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return ''
  return TELLING_FIELDS.flatMap((field) => {
    const words = wordsOf(Reflect.get(value, field), depth + 1)
    return words ? [`${field}: ${words}`] : []
  }).join('\n')
}

function numberOf(digits: string | undefined): number {
  return Number(digits?.replaceAll(',', ''))
}

/** Reads an error of any SDK, through its causes. Undefined unless a smaller request would cure it. */
export function classifyOverflow(error: unknown): Overflow | undefined {
  const words = wordsOf(error)
  const allowance = OVER_ALLOWANCE.exec(words)?.groups
  if (allowance) {
    const limit = numberOf(allowance.limit)
    return numberOf(allowance.requested) > limit ? { kind: 'tokens', limit } : undefined
  }
  if (LOOK_ALIKES.some((pattern) => pattern.test(words))) return undefined
  for (const [, pattern, kind = 'tokens'] of SIGNATURES) {
    const match = pattern.exec(words)
    if (!match) continue
    const [limit, promptTokens] = [match.groups?.limit, match.groups?.prompt].map(numberOf)
    return { kind, ...(limit ? { limit } : {}), ...(promptTokens ? { promptTokens } : {}) }
  }
  return undefined
}
