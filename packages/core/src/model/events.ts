import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { FoldbackError, parse } from './errors.js'
import { type Header, headerSchema } from './header.js'
import {
  assistantMessageSchema,
  count,
  type Message,
  toolResultSchema,
  usageSchema,
  userMessageSchema,
} from './message.js'

/** The version of the events below. Every session records the one in which it was written. */
export const FORMAT_VERSION = 2

/** Follows the chunks of a reply that did not end. Like a plugin's event, it is carried by a reader that does not know it. */
export const CUT_OFF = 'assistant/cut-off'

const seq = count
const seqs = z.array(seq)

const replaceSchema = z.strictObject({
  op: z.literal('replace'),
  start: seq,
  end: seq,
  keep: seqs.optional(),
  /** Set on a shortened copy of one node: the seq at which that node first arrived. */
  origin: seq.optional(),
})
const surfaceOpSchema = z.union([z.literal('append'), replaceSchema])

function onSurface<const Type extends string, Data extends z.ZodType>(type: Type, data: Data) {
  return z.strictObject({ type: z.literal(type), data, surfaceOp: surfaceOpSchema })
}

function logOnly<const Type extends string, Data extends z.ZodType>(type: Type, data: Data) {
  return z.strictObject({ type: z.literal(type), data })
}

const messageSchemas = [
  onSurface('user/message', userMessageSchema),
  onSurface('assistant/message', assistantMessageSchema),
  onSurface('tool/result', toolResultSchema),
] as const

const tokenChange = z.strictObject({ before: count, after: count })

const pruneSchema = logOnly(
  'compaction/prune',
  z.strictObject({ id: z.string(), strategy: z.string(), nodes: seqs, tokens: tokenChange.optional() }),
)

const endSchema = logOnly(
  'compaction/end',
  z.strictObject({
    id: z.string(),
    outcome: z.enum(['committed', 'skipped', 'failed', 'interrupted']),
    /** A stable word for `reason`, by which a repeated refusal is recognised. */
    code: z.string(),
    reason: z.string(),
    tokens: tokenChange.optional(),
  }),
)

const summarySchema = z.strictObject({
  text: z.string(),
  summarizer: z.string(),
  model: z.string().optional(),
  usage: usageSchema.optional(),
  /** A hash of the summarizer and its instruction. A draft is used only by a pass that has the same recipe. */
  recipe: z.string().optional(),
  /** The draft from which the text was taken, which holds its usage. */
  draft: z.string().optional(),
})

/** Finds a redacted text again, and does not hold it. */
const recognizerSchema = z.strictObject({
  salt: z.string(),
  /** Of the text as it was given, and with no escapes or white space. */
  wholes: z.array(z.strictObject({ length: z.int().positive(), checksum: count, hash: z.string() })),
  /** Of each string that held a piece of it: what went. */
  masks: z.array(
    z.strictObject({ length: count, hash: z.string(), ranges: z.array(z.tuple([count, count]).readonly()) }),
  ),
})

const knownSchema = z.discriminatedUnion('type', [
  ...messageSchemas,
  pruneSchema,
  endSchema,
  logOnly('request/header', headerSchema),
  logOnly('assistant/chunk', z.strictObject({ format: z.string(), chunk: z.unknown() })),
  logOnly(
    'compaction/start',
    /** `cause` is the seq of the tool result that accepted the agent's request for it; `threshold` is the engine's, in tokens. */
    z.strictObject({
      id: z.string(),
      trigger: z.string(),
      owner: z.string(),
      cause: seq.optional(),
      threshold: count.optional(),
      /** The surface on which it starts, so that an undo need not fold the log up to here. */
      surface: seqs.optional(),
    }),
  ),
  logOnly(
    'compaction/summary',
    summarySchema.extend({
      id: z.string(),
      /** The origins of the nodes in its span, kept ones too. */
      covers: seqs,
      /** The origins of those that leave the surface. */
      shadows: seqs,
      /** For each keep rule that chose any steps, the origins of their first nodes. */
      kept: z.array(z.strictObject({ rule: z.string(), steps: seqs })).optional(),
      batch: z.array(z.discriminatedUnion('type', [...messageSchemas, pruneSchema, endSchema])),
    }),
  ),
  logOnly(
    'compaction/draft',
    summarySchema.extend({
      id: z.string(),
      purpose: z.enum(['preview', 'ahead', 'part']),
      covers: seqs,
      /** What a preview showed as leaving the surface. */
      shadows: seqs.optional(),
    }),
  ),
  logOnly('surface/pin', z.strictObject({ origin: seq, pinned: z.boolean() })),
  logOnly(
    'surface/revert',
    /** `surface` is the outcome, so that a fold needs no state from the past. */
    z.strictObject({
      to: z.int().min(-1),
      later: z.enum(['keep', 'drop']),
      reason: z.string(),
      surface: seqs,
      /** On a return to an earlier branch: how far that branch had lost its reasoning, if that differs. */
      reasoningDroppedThrough: z.int().min(-1).optional(),
    }),
  ),
  logOnly('surface/drop-reasoning', z.strictObject({ through: seq, reason: z.string() })),
  logOnly(
    'surface/redact',
    /** Earlier `events` were rewritten in so many `places`. A session that inherits a redaction names the one it is `from`. */
    z.strictObject({
      by: z.string(),
      places: count,
      events: count,
      from: z.string().optional(),
      recognizer: recognizerSchema.optional(),
    }),
  ),
])

/** A plugin's own event. It never reaches the surface, and a reader that does not know it carries it along. */
const customSchema = z.strictObject({
  type: z
    .string()
    .regex(/^[\w.-]+\/[\w./-]+$/, 'an event type reads "owner/name"')
    .refine((type) => !type.startsWith('surface/'), 'this version does not know it, and it may change the surface'),
  data: z.unknown(),
})

type Known = z.infer<typeof knownSchema>
type Stamp = { seq: number; time: number }

export type Replace = z.infer<typeof replaceSchema>
export type StoredRecognizer = z.infer<typeof recognizerSchema>
export type Summary = z.infer<typeof summarySchema>
export type EventType = Known['type']
export type EventData<Type extends EventType> = Extract<Known, { type: Type }>['data']
/** An event before the log has given it a seq. `time` is for imports; it defaults to now. */
export type NewEvent = (Known | z.infer<typeof customSchema>) & { time?: number }
export type NewEventOf<Type extends EventType> = Extract<Known, { type: Type }>
export type NewMessageEvent = z.infer<(typeof messageSchemas)[number]>
export type Event = (Known | z.infer<typeof customSchema>) & Stamp
export type KnownEvent = Known & Stamp
export type EventOf<Type extends EventType> = NewEventOf<Type> & Stamp
export type MessageEvent = NewMessageEvent & Stamp

const knownTypes = new Set<string>(knownSchema.options.map((option) => option.shape.type.value))
const stampSchema = z.object({ seq, time: count, type: z.string() })

export function isKnown(event: Event): event is KnownEvent {
  return knownTypes.has(event.type)
}

/** Fails with `newer-format` on an event that this version does not know and must not skip, as it changes the surface. */
export function checkUnderstood(event: Pick<Event, 'seq' | 'type'>): void {
  const { seq, type } = event
  if (knownTypes.has(type) || !(String(type).startsWith('surface/') || 'surfaceOp' in event)) return
  const what = `event ${seq} (${type}) changes what the model sees, and this version does not know it`
  throw new FoldbackError('newer-format', `${what}; upgrade foldback`)
}

export function isEvent<Type extends EventType>(event: Event, type: Type): event is Event & EventOf<Type> {
  return event.type === type
}

export function isMessageEvent(event: Event): event is MessageEvent {
  return 'surfaceOp' in event
}

/** Whether the event says that earlier ones were rewritten, so that whatever was made from them is out of date. */
export function rewroteHistory(event: Event): boolean {
  return isEvent(event, 'surface/redact') && event.data.events > 0
}

/** Checks an event from outside. It returns the very value, so that no key is reordered or dropped. */
export function checkEvent(value: unknown, subject = 'event'): Event {
  const { type } = parse(stampSchema, value, 'invalid-event', subject)
  const { seq: _seq, time: _time, ...body } = value as Event
  parse<unknown>(knownTypes.has(type) ? knownSchema : customSchema, body, 'invalid-event', `${subject} (${type})`)
  return value as Event
}

export function messageEvent(data: Message, surfaceOp: NewMessageEvent['surfaceOp'] = 'append'): NewMessageEvent {
  if (data.role === 'assistant') return { type: 'assistant/message', data, surfaceOp }
  if (data.role === 'tool') return { type: 'tool/result', data, surfaceOp }
  return { type: 'user/message', data, surfaceOp }
}

/** The event that makes `next` the header, unless it is that already. */
export function headerEvents(current: Header, next: Header): NewEventOf<'request/header'>[] {
  const data: Header = JSON.parse(JSON.stringify(next))
  return isDeepStrictEqual(data, current) ? [] : [{ type: 'request/header', data }]
}

/** Numbers events to follow `head`. */
export function stamp(events: readonly NewEvent[], head: number, now: number): Event[] {
  return events.map(({ time = now, ...event }, index) => ({ seq: head + 1 + index, time, ...event }))
}
