import { expect, it } from 'vitest'
import { classifyOverflow, suspectOverflow } from './overflow.js'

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
  ['prompt is too long: 215000 tokens > 200000 maximum', 200000, 215000],
  ['input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000', 200000, 190000, 20000],
  ['The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).', 1048576, 1200000],
  ['The input token count exceeds the maximum number of tokens allowed (1048576).', 1048576],
  [
    'maximum context length is 65536 tokens. However, you requested 70000 tokens (62000 in the messages, 8000 in the completion)',
    65536,
    62000,
    8000,
  ],
  [
    "This endpoint's maximum context length is 8192 tokens. However, you requested about 12000 tokens (11000 of text input, 1000 in the output)",
    8192,
    undefined,
    1000,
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
  ['InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]', 129024],
  ['Your request exceeded model token limit: 262144 (requested: 270000)', 262144],
  ['{"code":"1261","message":"Prompt too long"}'],
  ['Prompt exceeds max length'],
  ['invalid params, context window exceeds limit (2013)'],
  ['prompt token count of 31000 exceeds the limit of 24000', 24000, 31000],
  ['litellm.ContextWindowExceededError: Context Window exceeded for given call.'],
  ["Input length (265330) exceeds model's maximum context length (262144).", 262144, 265330],
  ["Requested token count exceeds the model's maximum context length of 131072 tokens", 131072],
  ["The input (31000 tokens) is longer than the model's context length (24000 tokens).", 24000, 31000],
  ['Input length 140000 exceeds the maximum allowed input length of 131,040 tokens.', 131040],
  [
    "You passed 24001 input tokens and requested 0 output tokens. However, the model's context length is only 24000",
    24000,
  ],
  [
    "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 8192 tokens and your request has 5000 input tokens",
    8192,
    5000,
    4096,
  ],
])('takes for an overflow: %s', (message, limit = undefined, promptTokens = undefined, outputTokens = undefined) => {
  expect(classifyOverflow(new Error(message))).toEqual({ kind: 'tokens', limit, promptTokens, outputTokens })
})

it("tells a minute's allowance from a window", () => {
  const error = new Error('429 Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000.')
  expect(classifyOverflow(error)).toEqual({ kind: 'tokens', limit: 30000, perMinute: true })
})

it.each([
  ['Too much media: 0 document pages + 107 images > 100', 'picturesAndPages', 100],
  ['too many images and documents: 120 + 0 > 100', 'picturesAndPages', 100],
  ['A maximum of 100 PDF pages may be provided.', 'pages', 100],
  [
    'At least one of the image dimensions exceed max allowed size for many-image requests: 2576 pixels',
    'edgeAmongMany',
    2576,
  ],
  ['At least one of the image dimensions exceed max allowed size: 8000 pixels', 'pictureEdge', 8000],
  ['image_dimensions_too_large_error', 'pictureEdge', undefined],
  ['image exceeds 5 MB maximum: 7167852 bytes > 5242880 bytes', 'pictureBytes', 5242880],
  ['request contains 52 images, exceeding the maximum of 50 allowed per request', 'pictures', 50],
  ['Exceeded maximum number of images (50) allowed in the request.', 'pictures', 50],
  ['Total number of images exceeds the maximum allowed of 8.', 'pictures', 8],
  ['At most 0 image(s) may be provided in one request.', 'pictures', 0],
  ['Too many images in request: 11 images provided, but the model supports a maximum of 10 images.', 'pictures', 10],
  ['total message size 3000000 exceeds limit 2097152', 'bytes', 2097152],
])('reads which limit was passed: %s', (message, measure, limit) => {
  expect(classifyOverflow(new Error(message))).toEqual({ kind: 'bytes', exceeded: { measure, limit } })
})

it.each([
  [
    { status: 400, message: 'Request contains an invalid argument.' },
    { kind: 'tokens', hinted: false },
  ],
  [new Error('400 status code (no body)'), { kind: 'tokens', hinted: false }],
  [{ cause: { statusCode: 400, message: 'the conversation is too long' } }, { kind: 'tokens', hinted: true }],
  [
    { status: 413, message: 'failed to parse request' },
    { kind: 'bytes', hinted: false },
  ],
  [{ status: 400, message: "Unsupported parameter: 'max_tokens'." }, undefined],
  [{ status: 400, message: 'tool_use ids were found without tool_result blocks' }, undefined],
  [{ status: 400, message: 'max_tokens is too large: 200000' }, undefined],
  [{ status: 400, message: 'Your credit balance is too low' }, undefined],
  [{ status: 500, message: 'failed after 400 ms' }, undefined],
])('suspects an overflow only behind a 400 or 413 with no other cause: %j', (error, suspicion) => {
  expect(suspectOverflow(error)).toEqual(suspicion)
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
  "'max_completion_tokens' is too large: 8192. This model's maximum context length is 4096 tokens and your request has 37 input tokens",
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
