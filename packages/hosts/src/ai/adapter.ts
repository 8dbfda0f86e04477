import { dynamicTool, gateway, jsonSchema, type LanguageModel, type Tool, type ToolSet, wrapLanguageModel } from 'ai'
import { z } from 'zod'
import { type Context, parse, type ToolSpec } from '#core'
import { asFields, asList } from '#formats'
import { adapterShape, type SessionOptions, sessionSchema } from '../options.js'
import { runTool, writeResult } from '../own-tools.js'
import { Relay } from '../relay.js'
import { type AiSdkCallOptions, type AiSdkModel, aiSdk } from './codec.js'

type ToolOutput = Awaited<ReturnType<NonNullable<Tool['toModelOutput']>>>

const PREAMBLE = ['stream-start', 'response-metadata', 'raw']

const optionsSchema = z.strictObject({
  ...adapterShape,
  session: sessionSchema,
  model: z.custom<string | AiSdkModel>(
    (value) => typeof value === 'string' || Object(value).specificationVersion === 'v3',
    "expected a model's id, or a language model of the AI SDK's v3 specification",
  ),
  tools: z.record(z.string(), z.unknown()).optional(),
})

/** Its output is already what the model will see, so that a picture comes back as a picture. */
function asSdkTool(ctx: Context, session: string, { name, description, parameters = {} }: ToolSpec): Tool {
  return dynamicTool({
    description,
    inputSchema: jsonSchema(parameters),
    async execute(input, { toolCallId: id, abortSignal: signal }) {
      const call = { type: 'tool-call', id, name, arguments: JSON.stringify(input) } as const
      const [message] = writeResult(aiSdk, call, await runTool(ctx, session, call, { signal }))
      return asFields(asList(asFields(message).content)[0]).output
    },
    toModelOutput: ({ output }) => output as ToolOutput,
  })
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

function throughSession(ctx: Context, options: SessionOptions, model: AiSdkModel): AiSdkModel {
  const header = { model: model.modelId, provider: model.provider }
  const relay = (params: AiSdkCallOptions): Relay =>
    new Relay(ctx, options, { codec: aiSdk, conversation: aiSdk.read(params), header, signal: params.abortSignal })
  const withHistory = (params: AiSdkCallOptions, history: unknown[] | undefined): AiSdkCallOptions =>
    history ? { ...params, prompt: history as AiSdkCallOptions['prompt'] } : params
  // The `doGenerate` and `doStream` that a middleware is handed always send the old prompt, so the model is called.
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: 'v3',
      wrapGenerate: ({ params }) =>
        relay(params).whole(
          (history) => model.doGenerate(withHistory(params, history)),
          (result) => result,
        ),
      async wrapStream({ params }) {
        const { response, chunks } = await relay(params).streamed(
          (history) => model.doStream(withHistory(params, history)),
          { chunksOf: ({ stream }) => stream, isPreamble: ({ type }) => PREAMBLE.includes(type) },
        )
        return { ...response, stream: asReadable(chunks) }
      },
    },
  })
}

/** The `model` and `tools` for `generateText`, `streamText` or an agent, with each step going through one session. */
export function withFoldback<Tools extends ToolSet = Record<never, never>>(
  ctx: Context,
  options: SessionOptions & { model: LanguageModel; tools?: Tools },
): { model: AiSdkModel; tools: Tools } {
  const { model, tools: _, ...rest } = parse(optionsSchema, options, 'bad-options', 'withFoldback')
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway
  const own = ctx.tools.list().map((tool) => [tool.name, asSdkTool(ctx, rest.session, tool)] as const)
  return {
    model: throughSession(ctx, rest, typeof model === 'string' ? provider.languageModel(model) : model),
    // Ours are dynamic tools, for which the SDK's types of calls and results already have a case.
    tools: { ...options.tools, ...Object.fromEntries(own), ...options.tools } as Tools,
  }
}
