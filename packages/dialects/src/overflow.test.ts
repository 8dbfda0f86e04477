import { expect, it } from 'vitest'
import { classifyOverflow } from './overflow.js'

it.each([
  [
    "This model's maximum context length is 128000 tokens. However, your messages resulted in 130,512 tokens.",
    128000,
    130512,
  ],
  [
    'Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 280001 tokens.',
    272000,
    280001,
  ],
  ['Your input exceeds the context window of this model.'],
  ['429 Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000.', 30000],
  ['prompt is too long: 215000 tokens > 200000 maximum', 200000, 215000],
  ['input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000', 200000, 190000],
  ['The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).', 1048576, 1200000],
  ['The input token count exceeds the maximum number of tokens allowed (1048576).', 1048576],
  [
    'maximum context length is 65536 tokens. However, you requested 70000 tokens (62000 in the messages, 8000 in the completion)',
    65536,
    62000,
  ],
  [
    "This endpoint's maximum context length is 8192 tokens. However, you requested about 12000 tokens (11000 of text input, 1000 in the output)",
    8192,
  ],
  ['maximum context length is 4096 tokens. However, your prompt contains at least 4097 input tokens', 4096],
  ['ValidationException: Input is too long for requested model.'],
  ['Input Tokens Exceeded'],
  ['the prompt is longer than the context length'],
  ['input length exceeds the context length'],
  ['prompt too long; exceeded max context length'],
  ["This model's maximum prompt length is 131072 but the request contains 140000 tokens.", 131072, 140000],
  [
    'Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length',
    32768,
    40000,
  ],
  ['Please reduce the length of the messages or completion.'],
  ["The input is longer than the model's context length"],
  ['tokens to keep from the initial prompt is greater than the context length'],
])('takes for an overflow: %s', (message, limit = undefined, promptTokens = undefined) => {
  expect(classifyOverflow(new Error(message))).toEqual({ kind: 'tokens', limit, promptTokens })
})

it.each(['413 {"type":"request_too_large"}', 'too many total text bytes', '413 status code (no body)'])(
  'takes for a limit on bytes: %s',
  (message) => {
    expect(classifyOverflow(new Error(message))).toEqual({ kind: 'bytes' })
  },
)

it.each([
  'ThrottlingException: Too many tokens, please wait before trying again.',
  'Rate limit reached for gpt-4o: Limit 30000, Used 29000, Requested 2000. Please reduce the length of the messages.',
  'Request too large: Limit 30000, Requested 30000',
  'insufficient_quota',
  'max_tokens is too large: 200000',
  'max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens',
  'maximum context length is 4096 tokens. Please request fewer output tokens',
  '529 overloaded_error',
  "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'",
  'The block is bound to a different conversation',
  'The minimum token count to start caching is 1024',
  '400 status code (no body)',
])('does not take for one: %s', (message) => {
  expect(classifyOverflow(new Error(message))).toBeUndefined()
})

it("reads an SDK's fields through any wrapping, and never the request that the error holds", () => {
  const llama = { error: { type: 'exceed_context_size_error', n_prompt_tokens: 5000, n_ctx: 4096 } }
  expect(classifyOverflow(new Error('middleware', { cause: llama }))).toEqual({
    kind: 'tokens',
    limit: 4096,
    promptTokens: 5000,
  })
  expect(
    classifyOverflow({ message: 'bad gateway', requestBodyValues: { prompt: 'prompt is too long' } }),
  ).toBeUndefined()
  expect(classifyOverflow(undefined)).toBeUndefined()
})
