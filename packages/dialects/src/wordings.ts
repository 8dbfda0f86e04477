// How providers word their refusals. In each table, the first row that matches counts.
import type { Measure } from './request-limits.js'

/** Errors that speak of tokens or size, and that no smaller prompt cures. */
export const LOOK_ALIKES = [
  /ThrottlingException|too many tokens, please wait/i,
  /rate limit reached|rate_limit_error|overloaded_error|insufficient_quota/i,
  /max_(?:completion_)?tokens\W* is too large(?!.{0,120}request has [\d,]+ input tokens)/is,
  /maximum allowed number of output tokens|request fewer output tokens/i,
  /minimum token count to start caching/i,
]

/** A single request above the allowance of a whole minute can never pass, however long it waits. */
export const OVER_ALLOWANCE = /request too large.{0,200}?limit:? (?<limit>[\d,]+), requested:? (?<requested>[\d,]+)/is

/** The groups `limit` and `prompt` give the numbers. */
export const TOO_MANY_TOKENS: readonly (readonly [provider: string, pattern: RegExp])[] = [
  ['Anthropic', /prompt is too long: (?<prompt>[\d,]+) tokens > (?<limit>[\d,]+)/i],
  ['Anthropic', /input length and `?max_tokens`? exceed context limit(?:: (?<prompt>\d+) \+ \d+ > (?<limit>\d+))?/i],
  ['OpenAI', /maximum context length is (?<limit>[\d,]+) tokens.{0,80}?resulted in (?<prompt>[\d,]+) tokens/is],
  [
    'DeepSeek',
    /maximum context length is (?<limit>[\d,]+) tokens.{0,120}?\((?<prompt>[\d,]+) in (?:the|your) messages/is,
  ],
  ['vLLM', /maximum context length is (?<limit>[\d,]+) tokens.{0,40}?request has (?<prompt>[\d,]+) input tokens/is],
  // OpenRouter's figure is its own guess, and vLLM's "at least" and "You passed" are only the limit plus one.
  ['OpenRouter, vLLM, Bedrock', /maximum context length is (?<limit>[\d,]+) tokens/i],
  ['vLLM', /(?:context length is only|longer than the maximum model length of) (?<limit>[\d,]+)/i],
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
  ['Qwen', /range of input length should be(?: \[\d+, ?(?<limit>\d+)\])?/i],
  ['Kimi', /exceeded model token limit(?:: (?<limit>[\d,]+))?/i],
  ['Copilot', /prompt token count of (?<prompt>[\d,]+) exceeds the limit of (?<limit>[\d,]+)/i],
  [
    'LiteLLM, SGLang',
    /(?:input length \((?<prompt>\d+)\) )?exceeds (?:the )?(?:model\W{0,2}s )?maximum context length(?: (?:of |\()(?<limit>[\d,]+))?/i,
  ],
  [
    'SGLang, Together',
    /input \((?<prompt>\d+) tokens\) is longer than the model\W{0,2}s context length \((?<limit>\d+) tokens\)/i,
  ],
  ['OpenRouter', /maximum allowed input length(?: of (?<limit>[\d,]+))?/i],
  ['DS4', /prompt has (?<prompt>[\d,]+) tokens?, but the configured context size is (?<limit>[\d,]+)/i],
  ['OpenAI', /context_length_exceeded|exceeds the context window/i],
  ['MiniMax, LiteLLM, GLM', /context[ _]?window[ _]?(?:exceeds limit|exceeded)/i],
  ['GLM, Ollama', /prompt too long|prompt exceeds max length/i],
  ['Bedrock', /prompt is too long|input is too long for requested model|input tokens exceeded/i],
  ['Ollama', /prompt is longer than the context length|input length exceeds the context length/i],
  [
    'Groq, Together, LM Studio',
    /reduce the length of the messages|(?:longer|greater) than the (?:model's )?context length/i,
  ],
]

/** How a provider says that it counted the reply's cap against the window. The first group is that cap. */
export const COUNTED_OUTPUT = [
  /([\d,]+) (?:tokens )?(?:in|for) the (?:completion|output)/i,
  /requested ([\d,]+) output tokens/i,
  /tokens\W* is too large: ([\d,]+)/i,
  /exceed context limit: \d+ \+ (\d+)/i,
]

/** The group `limit` gives the number, and `megabytes` gives it in that unit. */
export const TOO_MUCH_ELSE: readonly (readonly [provider: string, pattern: RegExp, measure: Measure])[] = [
  ['Anthropic', /too much media: \d+ document pages \+ \d+ images > (?<limit>\d+)/i, 'picturesAndPages'],
  ['Anthropic', /too many images and documents: \d+ \+ \d+ > (?<limit>\d+)/i, 'picturesAndPages'],
  ['Anthropic', /maximum of (?<limit>\d+) PDF pages/i, 'pages'],
  ['Anthropic', /for many-image requests(?:\W{1,3}(?<limit>\d+))?/i, 'edgeAmongMany'],
  ['Anthropic', /image dimensions exceed(?: max allowed size: (?<limit>\d+))?/i, 'pictureEdge'],
  ['Anthropic', /image_dimensions_too_large/i, 'pictureEdge'],
  ['OpenAI', /patches after processing, exceeding the limit/i, 'pictureEdge'],
  ['Anthropic', /image exceeds (?<megabytes>[\d.]+) ?MB/i, 'pictureBytes'],
  ['OpenCode', /\d+ images, exceeding the maximum of (?<limit>\d+)/i, 'pictures'],
  ['Azure, Copilot', /exceeded maximum number of images(?: \((?<limit>\d+)\))?/i, 'pictures'],
  ['Mistral', /number of images exceeds the maximum(?: allowed of (?<limit>\d+))?/i, 'pictures'],
  ['vLLM', /at most (?<limit>\d+) image\(s\) may be provided/i, 'pictures'],
  ['Copilot, proxies', /too many images(?:.{0,80}?max(?:imum)?(?: allowed)? (?:of|is) (?<limit>\d+))?/is, 'pictures'],
  ['Kimi', /total message size \d+ exceeds limit (?<limit>\d+)/i, 'bytes'],
  ['OpenCode', /body exceeds (?<limit>\d+) bytes/i, 'bytes'],
  ['Anthropic, Bedrock', /request_too_large|too many total text bytes/i, 'bytes'],
  ['Cerebras, proxies', /\b413\b.{0,40}(?:no body|too large)|(?:request entity|payload) too large/is, 'bytes'],
]

/** A 400 that names one of these has explained itself: its cause is not the size of the request. */
export const OTHER_CAUSES = [
  /tool_(?:use|calls?|result|choice)|(?:tool|function)[ _]call|\btools[.[]|schema|\broles?\b|alternate/i,
  /thinking|reasoning|signature|different conversation|must end with|non-empty/i,
  /(?:unknown|unsupported|unrecognized|missing)[ _](?:required |request )?(?:parameter|argument|value|model|image)/i,
  /invalid[ _](?:value|type|model|image)|(?:process|download|fetch)\w* (?:the )?(?:image|file)/i,
  /\bmessages(?:\.\d|\[\d)|field required|not permitted|not supported|temperature|top_p/i,
  /api[ _-]?key|credit|billing|quota|content[ _](?:filter|policy|management)|moderation|safety/i,
]

/** Words that speak of too much text, in a way that no row above knows. */
export const HINT_OF_SIZE =
  /\b(?:context|tokens?|prompt|input|conversation)\b.{0,60}(?:too (?:long|large|big)|exceed|overflow)|(?:too many|exceed\w*).{0,60}\b(?:context|tokens?)\b/i
