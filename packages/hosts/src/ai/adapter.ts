import { dynamicTool, gateway, jsonSchema, type LanguageModel, type Tool, type ToolSet, wrapLanguageModel } from 'ai'
import { z } from 'zod'
import { type Context, FoldbackError, parse, type ToolSpec } from '#core'
import { asFields, asList } from '#formats'
import { adapterShape, type SessionOptions, sessionSchema } from '../options.js'
import { runTool, writeResult } from '../own-tools.js'
import { readRequest } from '../recent-arrays.js'
import { Relay } from '../relay.js'
import { type AiSdkBody, type AiSdkCallOptions, type AiSdkModel, aiSdk } from './codec.js'
import { type KnownModel, modelSchema } from './model.js'
import { outputFor, promptFor, type Specification } from './v4.js'

type ToolOutput = Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>

const PREAMBLE = ['stream-start', 'response-metadata', 'raw', 'ping']

/** An id is looked up where the SDK itself would look. */
function resolved(model: unknown): unknown {
  return typeof model === 'string' ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model
}

const optionsSchema = z.strictObject({
  ...adapterShape,
  session: sessionSchema,
  model: z.preprocess(resolved, modelSchema),
  tools: z.record(z.string(), z.unknown()).optional(),
})

/** Its output is already what the model will see, so that a picture comes back as a picture. */
function asSdkTool(ctx: Context, session: string, version: Specification, tool: ToolSpec): Tool {
  const { name, description, parameters = {} } = tool
  return dynamicTool({
    description,
    inputSchema: jsonSchema(parameters),
    async execute(input, { toolCallId: id, abortSignal: signal }) {
      const call = { type: 'tool-call', id, name, arguments: JSON.stringify(input) } as const
      const [message] = writeResult(aiSdk, call, await runTool(ctx, session, call, { signal }))
      return outputFor(version, asFields(asFields(asList(asFields(message).content)[0]).output))
    },
    toModelOutput: ({ output }) => output as ToolOutput,
  })
}

/**
 * The SDK may run a tool before the stream has closed, but ours find their conversation by the stored reply. So from the
 * first call of one of ours, the chunks wait until the stream has ended.
 */
async function* storedBeforeOurTools<Chunk>(ctx: Context, chunks: AsyncIterable<Chunk>): AsyncIterableIterator<Chunk> {
  const held: Chunk[] = []
  try {
    for await (const chunk of chunks) {
      const { type, toolName } = asFields(chunk)
      if (held.length > 0 || (type === 'tool-call' && ctx.tools.has(String(toolName)))) held.push(chunk)
      else yield chunk
    }
  } finally {
    yield* held
  }
}

function asReadable<Chunk>(chunks: AsyncIterator<Chunk>): ReadableStream<Chunk> {
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks.next()
      if (next.done) controller.close()
      else controller.enqueue(next.value)
    },
    cancel: async () => void (await chunks.return?.()),
  })
}

function throughSession(ctx: Context, options: SessionOptions, given: KnownModel): AiSdkModel {
  const header = { model: given.modelId, provider: given.provider }
  /** The tools of a call, where a text had to be erased from them. */
  const erased = new WeakMap<AiSdkCallOptions, Pick<AiSdkCallOptions, 'tools'>>()
  const relay = (params: AiSdkCallOptions): Relay =>
    new Relay(ctx, options, {
      codec: aiSdk,
      conversation: readRequest(ctx, options.session, aiSdk, params),
      header,
      signal: params.abortSignal,
      addsTools: false,
      onErasing: async (erase) => void (params.tools && erased.set(params, { tools: await erase(params.tools) })),
    })
  const withHistory = (model: AiSdkModel, params: AiSdkCallOptions, history: unknown[] | undefined) =>
    history
      ? {
          ...params,
          ...erased.get(params),
          prompt: promptFor(model.specificationVersion, history) as AiSdkBody['prompt'],
        }
      : params
  // The `doGenerate` and `doStream` that a middleware is handed always send the old prompt, so the model is called.
  // That is the middleware's `model`, which the SDK has adapted to its newest specification.
  return wrapLanguageModel({
    model: given,
    middleware: {
      specificationVersion: 'v3',
      wrapGenerate: ({ model, params }) =>
        relay(params).whole(
          (history) => model.doGenerate(withHistory(model, params, history)),
          (result) => result,
        ),
      async wrapStream({ model, params }) {
        const { response, chunks } = await relay(params).streamed(
          (history) => model.doStream(withHistory(model, params, history)),
          { chunksOf: ({ stream }) => stream, isPreamble: ({ type }) => PREAMBLE.includes(type) },
        )
        return { ...response, stream: asReadable(storedBeforeOurTools(ctx, chunks)) }
      },
    },
  })
}

/** The `model` and `tools` for `generateText`, `streamText` or an agent, with each step going through one session. */
export function withFoldback<Tools extends ToolSet = Record<never, never>>(
  ctx: Context,
  options: SessionOptions & { model: LanguageModel; tools?: Tools },
): { model: AiSdkModel; tools: Tools } {
  const { model: given, tools: _, ...rest } = parse(optionsSchema, options, 'bad-options', 'withFoldback')
  const model = throughSession(ctx, rest, given)
  const version = model.specificationVersion
  if (given.specificationVersion > version) {
    const why = `the model has the ${given.specificationVersion} specification, and the installed "ai" only ${version}`
    throw new FoldbackError('bad-options', `${why}; update "ai", or take an older release of the model's provider`)
  }
  const own = ctx.tools.list().map((tool) => [tool.name, asSdkTool(ctx, rest.session, version, tool)] as const)
  return {
    model,
    // Ours are dynamic tools, for which the SDK's types of calls and results already have a case.
    tools: { ...options.tools, ...Object.fromEntries(own), ...options.tools } as Tools,
  }
}
