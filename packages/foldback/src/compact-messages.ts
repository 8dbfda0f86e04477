import { z } from 'zod'
import {
  type Abortable,
  asHandedBack,
  Context,
  definePlugin,
  FoldbackError,
  type HostHistory,
  headerEvents,
  type Llm,
  type Message,
  parse,
  type Services,
  saveSnapshot,
  snapshotKey,
  statedBy,
  withHostMessages,
} from '#core'
import { BasicCompactionEngine, type EngineOptions } from '#engine-basic'
import { type CodecName, codecs, type ProviderCodec } from '#formats'
import { ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { type CompactionState, resume, takeBack, tiesToArray } from './compaction-state.js'
import type { FoldbackOptions } from './create.js'
import { ResumedLog, SingleSessionLog } from './resumed-log.js'

export interface CompactMessagesOptions extends Abortable, Pick<FoldbackOptions, 'meter' | 'pruner'> {
  /** The context window. It may be left out if `model` is in the table of models. */
  window?: number | undefined
  model?: string | undefined
  /** What the last call returned for this conversation. */
  state?: CompactionState | null | undefined
  /** The format of the messages. The default is `openai-chat`. */
  codec?: CodecName | ProviderCodec | undefined
  /** The other fields of the request, such as `system`, `tools` and `max_tokens`. Room is left for them. */
  request?: object | undefined
  /** Writes the summaries, such as another context's `ctx.llm`. By default they are extractive. */
  llm?: Llm | undefined
  engine?: EngineOptions | undefined
}

export interface CompactedMessages<T> {
  readonly messages: T[]
  readonly state: CompactionState
}

const optionsSchema = z.strictObject({
  window: z.int().positive().optional(),
  model: z.string().optional(),
  codec: z
    .custom<CodecName | ProviderCodec>(
      (value) => Object.hasOwn(codecs, String(value)) || typeof Object(value).history === 'function',
      `expected a codec, or one of ${Object.keys(codecs).join(', ')}`,
    )
    .default('openai-chat'),
  // Anything else would fail at each summary, and the extractive one would hide that.
  llm: z
    .custom<Llm>(
      (value) => !value || typeof Object(value).complete === 'function',
      "expected an Llm, such as a context's ctx.llm",
    )
    .optional(),
  // Each of these is checked by what uses it.
  ...Object.fromEntries(
    ['state', 'request', 'engine', 'meter', 'pruner', 'signal'].map((key) => [key, z.unknown().optional()]),
  ),
})

function provide<Name extends keyof Services>(ctx: Context, name: Name, service: Services[Name]): Promise<unknown> {
  const options = z.strictObject({})
  return ctx.plugin(definePlugin({ name, provides: [name], options, start: (scope) => scope.provide(name, service) }))
}

/** Each of the host's messages with the origins of its pieces. A piece that has left the surface has an origin that no node has. */
function hostHistory(
  messages: readonly Message[],
  pieces: readonly Message[][],
  indexes: ReadonlyMap<number, number>,
): HostHistory {
  const origins = new Map([...indexes].map(([origin, index]) => [index, origin]))
  let index = 0
  return messages.map((message, at) => ({
    message,
    origins: (pieces[at] ?? []).map(() => origins.get(index++) ?? -index),
  }))
}

/**
 * Fits a provider's own message array into a window, with no database. Pass the whole history and the last `state` each
 * time: nothing is then summarized twice, and between two compactions each result extends the one before.
 */
export async function compactMessages<T>(
  given: readonly T[],
  options: CompactMessagesOptions,
): Promise<CompactedMessages<T>> {
  const { window, model, codec: chosen } = parse(optionsSchema, options, 'bad-options', 'compactMessages')
  const { state, request, llm, engine, meter, pruner, signal } = options
  if (!Array.isArray(given)) throw new FoldbackError('bad-input', 'compactMessages takes an array of messages')
  const codec: ProviderCodec = typeof chosen === 'string' ? codecs[chosen] : chosen
  const read = codec.read({ ...request, [codec.historyKey]: given })
  const pieces = read.messages.map((message) => asHandedBack(message))
  const messages = pieces.flat()

  const ctx = new Context()
  try {
    await ctx.plugin(TiktokenMeter, meter)
    if (pruner !== false) await ctx.plugin(ToolResultPruner, pruner)
    if (llm) await provide(ctx, 'llm', llm)
    await ctx.plugin(BasicCompactionEngine, { ...engine, draftAhead: false })
    const key = snapshotKey(ctx.all('projection'))
    const resumed = resume(state, key, messages)
    const log = new ResumedLog(resumed)
    await provide(ctx, 'log', new SingleSessionLog(log))

    const session = await ctx.sessions.open('messages', undefined, { signal })
    const header = { ...statedBy(read.header), model: model ?? read.header.model, window, format: codec.name }
    await session.transact((now) => headerEvents(now.header, header), { signal })
    const fresh = messages.slice(resumed.held)
    await session.transact((now) => takeBack(now, resumed, fresh), { signal })
    const added = await session.append(fresh, { signal })
    const indexes = new Map([...resumed.indexes, ...added.map(({ seq }, at) => [seq, resumed.held + at] as const)])
    await session.prepare({ ...codec, request: () => undefined }, { signal })
    const body = codec.history({
      header: { ...session.state.header, system: read.header.system },
      messages: withHostMessages(session.state.nodes, hostHistory(read.messages, pieces, indexes)),
    })

    await saveSnapshot(log, key, session.state, { signal })
    const events = await log.get(session.state.nodes.map(({ seq }) => seq))
    return {
      messages: body as T[],
      state: { ...log.snapshot, ...tiesToArray(session.state, events, indexes, messages) },
    }
  } finally {
    await ctx.dispose()
  }
}
