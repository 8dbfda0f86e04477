// Loaded by pi, in its process, with `--extension`. pi knows a model's base URL only at the moment of a call.
import { appendFileSync } from 'node:fs'
import { isPlain, pathOf } from './bases.js'

// As much of pi's types as is used here.
interface Model {
  readonly api: string
  readonly provider: string
  readonly baseUrl: string
  readonly compat?: object
}
type Stream = (model: Model, context: unknown, options?: object) => unknown
interface Provider {
  readonly stream: Stream
  readonly streamSimple: Stream
}
interface Context {
  readonly model?: Model
  readonly modelRegistry: { getProvider(id: string): Provider | undefined }
}
interface Pi {
  on(event: string, handler: (event: unknown, context: Context) => void): void
  registerProvider(provider: Provider): void
}

const APIS = ['anthropic-messages', 'openai-completions', 'openai-responses', 'openai-codex-responses']

export default function foldback(pi: Pi): void {
  const { FOLDBACK_RUN_URL: url, FOLDBACK_RUN_BASES: basesFile } = process.env
  if (!url || !basesFile) return
  const [wrapped, listed] = [new Set<string>(), new Set<string>()]

  const through =
    (stream: Stream): Stream =>
    (model, context, options) => {
      const { api, baseUrl } = model
      if (!APIS.includes(api) || !isPlain(baseUrl) || baseUrl.startsWith(url)) return stream(model, context, options)
      if (!listed.has(baseUrl)) appendFileSync(basesFile, `${baseUrl}\n`)
      listed.add(baseUrl)
      // The gateway needs the whole history in each request, over HTTP, and the session's id helps it to find the log.
      const compat = { ...model.compat, supportsMessageThreads: false, sendSessionAffinityHeaders: true }
      return stream({ ...model, baseUrl: url + pathOf(baseUrl), compat }, context, { ...options, transport: 'sse' })
    }

  const wrap = (_: unknown, { model, modelRegistry }: Context): void => {
    const provider = model && !wrapped.has(model.provider) && modelRegistry.getProvider(model.provider)
    if (!provider) return
    wrapped.add(model.provider)
    const [stream, streamSimple] = [provider.stream, provider.streamSimple].map((each) =>
      through(each.bind(provider)),
    ) as [Stream, Stream]
    pi.registerProvider({ ...provider, stream, streamSimple })
  }
  for (const event of ['session_start', 'model_select']) pi.on(event, wrap)
}
