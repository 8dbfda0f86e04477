import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { countTokens } from '#tokens'
import { APIS, type Chunk, type Completion } from './model-server-apis.js'
import { invalidRequest, OVERFLOWS, type Refusal } from './model-server-errors.js'
import { type MediaRules, mediaFault } from './model-server-media.js'
import { type AnthropicRequest, lostRoundThinking, ThinkingChain } from './model-server-thinking.js'
import { REQUEST_FORMATS, type RequestFormat, violations } from './validate.js'

export { OVERFLOWS, REFUSALS, type Refusal, retryAfter } from './model-server-errors.js'

const MIN_THINKING_BUDGET = 1024
/** Fields that the model does not read as text. Each string costs a token or so all the same, as framing does. */
const PLUMBING = /^(?:type|role|status|signature|encrypted_content|data|url|image_url|file_data|(?:\w+_)?id)$/

/** In Responses, a call may name a namespace, and an input that is a string goes to a custom tool. */
export type Call = readonly [name: string, input: object | string, namespace?: string]

/** What the model says. A string is its text. */
export interface Reply {
  readonly thinking?: string
  readonly text?: string
  readonly calls?: readonly Call[]
  /** It stopped at its output cap. */
  readonly cutOff?: boolean
}

// biome-ignore lint/suspicious/noExplicitAny: tests read whichever field of a body they are about
type Body = Record<string, any>

export interface ReceivedRequest {
  readonly format: RequestFormat
  readonly body: Body
  readonly headers: IncomingHttpHeaders
  /** The prompt, by the server's own count. */
  readonly tokens: number
  /** The last text in the history. */
  readonly lastText: string
  /** Aborts when the client hangs up. */
  readonly signal: AbortSignal
  /** Set if the request was refused, whether by a rule or by `reply`. */
  refusal?: Refusal
}

export interface ModelServerOptions {
  /** Called for each request that keeps the rules. `turn` counts those from 0. */
  reply?(request: ReceivedRequest, turn: number): string | Reply | Refusal | Promise<string | Reply | Refusal>
  readonly window?: number
  /** What the rules are shown of a body, for a real client whose own fields its provider takes and our codecs never write. */
  checked?(body: Body): Body
  /** Limits of its own, as a proxy or a cloud has, in the place of those that the API documents. */
  readonly media?: Partial<MediaRules>
  /** Whose words an overflow gets. By default those of the API that was called. */
  readonly overflow?: keyof typeof OVERFLOWS
  /** A streamed request is refused inside a stream with status 200, as Bedrock and OpenRouter may do. */
  readonly refusesInStream?: boolean
  /** Whether Anthropic's thinking is tied to the history before it. It is by default. */
  readonly boundThinking?: boolean
}

function stringsIn(value: unknown, key = ''): { key: string; text: string }[] {
  if (typeof value === 'string') return [{ key, text: value }]
  if (typeof value !== 'object' || value === null || key === 'cache_control') return []
  return Object.entries(value).flatMap(([name, item]) => stringsIn(item, name))
}

/** LangChain's client sends two things that Foldback never writes and OpenAI takes: empty text beside calls, and a result's name. */
function asOpenAiReads(format: RequestFormat, body: Body): Body {
  if (format !== 'openai-chat' || !Array.isArray(body.messages)) return body
  const read = (message: Body): Body => {
    const { name: _, ...unnamed } = message
    if (message.role === 'tool') return unnamed
    return message.tool_calls && message.content === '' ? { ...message, content: null } : message
  }
  return { ...body, messages: body.messages.map(read) }
}

/** A strict model provider on loopback: OpenAI's Chat Completions and Responses, and Anthropic's Messages. */
export class ModelServer implements AsyncDisposable {
  /** All that came, in order. */
  readonly requests: ReceivedRequest[] = []
  readonly #options: ModelServerOptions
  readonly #http = createServer((request, response) => {
    this.#serve(request, response).catch((error) => response.writeHead(500).end(String(error)))
  })
  readonly #thoughtCalls = new Set<string>()
  #turns = 0

  private constructor(options: ModelServerOptions) {
    this.#options = options
  }

  static async start(options: ModelServerOptions = {}): Promise<ModelServer> {
    const server = new ModelServer(options)
    await once(server.#http.listen(0, '127.0.0.1'), 'listening')
    return server
  }

  /** The base URL for any SDK, with or without `/v1` after it. */
  get url(): string {
    return `http://127.0.0.1:${(this.#http.address() as AddressInfo).port}`
  }

  get refusals(): Refusal[] {
    return this.requests.flatMap(({ refusal }) => refusal ?? [])
  }

  async close(): Promise<void> {
    this.#http.close().closeAllConnections()
    await once(this.#http, 'close')
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const format = REQUEST_FORMATS.find((name) => incoming.url?.split('?')[0]?.endsWith(APIS[name].path))
    if (!format) return void response.writeHead(404).end()
    const hungUp = new AbortController()
    response.on('close', () => hungUp.abort())
    const request = received(format, (await json(incoming)) as Body, incoming.headers, hungUp.signal)
    this.requests.push(request)

    const { reply = () => 'Done.', refusesInStream } = this.#options
    const answer = this.#check(request) ?? (await reply(request, this.#turns++))
    const { body } = request
    if (typeof answer === 'object' && 'status' in answer) {
      request.refusal = answer
      if (body.stream && refusesInStream) sendStream(response, format, [answer.body])
      else sendJson(response, answer.body, answer)
      return
    }
    const completion = this.#complete(request, typeof answer === 'string' ? { text: answer } : answer)
    if (body.stream) sendStream(response, format, APIS[format].chunks(completion, body))
    else sendJson(response, APIS[format].whole(completion))
  }

  #check({ format, body, tokens }: ReceivedRequest): Refusal | undefined {
    const { window = Infinity, overflow = format, checked = (given) => given } = this.#options
    const [fault] = body.model ? violations(format, asOpenAiReads(format, checked(body))) : ['model: field required']
    const broken = fault ?? (format === 'anthropic' ? this.#anthropicFault(body) : undefined)
    if (broken) return invalidRequest(broken)
    const cap = overflow === 'vllm-output' ? (body.max_completion_tokens ?? body.max_tokens ?? 0) : 0
    const tooLong = tokens + cap > window ? OVERFLOWS[overflow](tokens, window, cap) : undefined
    return mediaFault(format, body, this.#options.media) ?? tooLong
  }

  #anthropicFault(body: Body): string | undefined {
    const budget = body.thinking?.budget_tokens
    if (budget < MIN_THINKING_BUDGET || budget >= body.max_tokens) return 'thinking.budget_tokens is out of range'
    if (body.messages.at(-1).role === 'assistant') return 'the conversation must end with a user message'
    if (lostRoundThinking(body as AnthropicRequest, this.#thoughtCalls)) return 'a tool round needs its thinking'
    const { broken } = new ThinkingChain(body as AnthropicRequest)
    const isBound = this.#options.boundThinking ?? true
    return isBound && broken ? `${broken}: The block is bound to a different conversation.` : undefined
  }

  #complete(request: ReceivedRequest, { thinking, text = '', calls = [], cutOff = false }: Reply): Completion {
    const { format, body, tokens } = request
    const id = String(this.requests.indexOf(request))
    const made = calls.map(([name, input, namespace], index) => ({
      id: `call_${id}_${index}`,
      name,
      namespace,
      json: JSON.stringify(input),
    }))
    if (thinking !== undefined) for (const call of made) this.#thoughtCalls.add(call.id)
    const sign = (thought: string): string =>
      format === 'anthropic' ? new ThinkingChain(body as AnthropicRequest).sign(thought) : `sealed_${id}`
    const reasoning = tokensOf(format, thinking)
    return {
      id,
      model: body.model,
      thinking: thinking === undefined ? undefined : { text: thinking, signature: sign(thinking) },
      text,
      calls: made,
      cutOff,
      // Half of each prompt is reported as cached, so that a client which misreads the cache fields is far off.
      usage: { input: tokens, cached: tokens >> 1, output: reasoning + tokensOf(format, [text, made]), reasoning },
    }
  }
}

function tokensOf(format: RequestFormat, value: unknown): number {
  const tokens = stringsIn(value).reduce((sum, { key, text }) => sum + (PLUMBING.test(key) ? 2 : countTokens(text)), 0)
  return Math.ceil(tokens * APIS[format].scale)
}

function received(
  format: RequestFormat,
  body: Body,
  headers: IncomingHttpHeaders,
  signal: AbortSignal,
): ReceivedRequest {
  const history = body[APIS[format].history]
  const tokens = tokensOf(format, [body.system, body.instructions, body.tools, history])
  const lastText = stringsIn(history).findLast(({ key }) => !PLUMBING.test(key))?.text ?? ''
  return { format, body, headers, tokens, lastText, signal }
}

function sendJson(response: ServerResponse, body: unknown, { status = 200, headers }: Partial<Refusal> = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body))
}

function sendStream(response: ServerResponse, format: RequestFormat, chunks: readonly Chunk[]): void {
  const isChat = format === 'openai-chat'
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  for (const chunk of chunks)
    response.write(`${isChat ? '' : `event: ${chunk.type}\n`}data: ${JSON.stringify(chunk)}\n\n`)
  response.end(isChat ? 'data: [DONE]\n\n' : '')
}
