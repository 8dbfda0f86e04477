/** A response that is no reply. */
export interface Refusal {
  readonly status: number
  readonly body: { readonly error: object; readonly [field: string]: unknown }
  readonly headers?: Record<string, string>
}

/** The outer `type` is Anthropic's, so that any client can read any refusal. */
function openai(status: number, message: string, fields = {}): Refusal {
  return { status, body: { type: 'error', error: { message, type: 'invalid_request_error', code: null, ...fields } } }
}

function anthropic(status: number, type: string, message: string): Refusal {
  return { status, body: { type: 'error', error: { type, message } } }
}

export function invalidRequest(message: string): Refusal {
  return anthropic(400, 'invalid_request_error', message)
}

export const TOO_MANY_BYTES = anthropic(413, 'request_too_large', 'Request exceeds the maximum size')

/** How each server says that a prompt of `tokens` does not fit a window of `limit`. */
export const OVERFLOWS = {
  'openai-chat': (tokens, limit) =>
    openai(400, `This model's maximum context length is ${limit} tokens. Your messages resulted in ${tokens} tokens.`, {
      code: 'context_length_exceeded',
    }),
  'openai-responses': () =>
    openai(400, 'Your input exceeds the context window of this model.', { code: 'context_length_exceeded' }),
  'openai-allowance': (tokens, limit) =>
    openai(429, `Request too large on tokens per min (TPM): Limit ${limit}, Requested ${tokens}.`, {
      type: 'tokens',
      code: 'rate_limit_exceeded',
    }),
  anthropic: (tokens, limit) => invalidRequest(`prompt is too long: ${tokens} tokens > ${limit} maximum`),
  deepseek: (tokens, limit) =>
    openai(
      400,
      `This model's maximum context length is ${limit} tokens. However, you requested ${tokens + 512} tokens ` +
        `(${tokens} in the messages, 512 in the completion).`,
    ),
  openrouter: (tokens, limit) =>
    openai(400, `This endpoint's maximum context length is ${limit} tokens. You requested about ${tokens} tokens.`, {
      code: 400,
    }),
  vllm: (_, limit) =>
    openai(
      400,
      `The maximum context length is ${limit} tokens. The prompt contains at least ${limit + 1} input tokens.`,
    ),
  /** It counts the cap on the reply against the window. */
  'vllm-output': (tokens, limit, cap = 1) =>
    openai(
      400,
      `'max_tokens' or 'max_completion_tokens' is too large: ${cap}. This model's maximum context length is ${limit} ` +
        `tokens and your request has ${tokens} input tokens (${cap} > ${limit} - ${tokens}).`,
    ),
  'llama.cpp': (tokens, limit) =>
    openai(400, `request (${tokens} tokens) exceeds the available context size (${limit} tokens)`, {
      type: 'exceed_context_size_error',
      n_prompt_tokens: tokens,
      n_ctx: limit,
    }),
  ollama: () => openai(400, 'the input length exceeds the context length'),
} satisfies Record<string, (tokens: number, limit: number, cap?: number) => Refusal>

/** Refusals that no compaction cures, though some of them speak of tokens. */
export const REFUSALS = {
  rateLimit: openai(429, 'Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.', {
    type: 'tokens',
    code: 'rate_limit_exceeded',
  }),
  throttling: openai(429, 'Too many tokens, please wait before trying again.', { type: 'ThrottlingException' }),
  quota: openai(429, 'You have used up your quota.', { type: 'insufficient_quota', code: 'insufficient_quota' }),
  overloaded: anthropic(529, 'overloaded_error', 'Overloaded'),
  outputCap: openai(400, 'max_tokens is too large: 999999.'),
  oldCapName: openai(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", {
    code: 'unsupported_parameter',
  }),
  badKey: anthropic(401, 'authentication_error', 'invalid x-api-key'),
} satisfies Record<string, Refusal>

export function retryAfter(refusal: Refusal, seconds: number): Refusal {
  return { ...refusal, headers: { 'retry-after': String(seconds) } }
}
