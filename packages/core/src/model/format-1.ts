// What release 0.1.0 understands. It is written out, and never changed, so that whatever is added to an event later
// counts as newer without anyone having to remember this file.

import { isFields } from '../base/json.js'
import type { NewEvent } from './events.js'

/** Says whether a value is one that 0.1.0 knows. */
type Shape = (value: unknown) => boolean

const anything: Shape = () => true

/** An object with no other keys than those in `plain` and `nested`. */
function only(plain: string, nested: Record<string, Shape> = {}): Shape {
  const shapes = new Map([...plain.split(' ').map((key) => [key, anything] as const), ...Object.entries(nested)])
  return (value) =>
    isFields(value) && Object.entries(value).every(([key, part]) => part === undefined || shapes.get(key)?.(part))
}

const each =
  (shape: Shape): Shape =>
  (value) =>
    Array.isArray(value) && value.every(shape)
const oneOf =
  (words: string): Shape =>
  (value) =>
    words.split(' ').includes(value as string)

/** 0.1.0 would part a message from the one to which these hints tie it. */
const native = only('format sent', { unsent: (hints) => !['attached', 'later'].some((hint) => hint in Object(hints)) })
const blocks = each(
  only('text signature id name arguments mediaType data url format value compaction', {
    type: oneOf('text reasoning tool-call media opaque'),
    metadata: only('', { offloaded: only('preview ref gap') }),
    native,
  }),
)
const usage = only('input output cacheRead cacheWrite reasoning')
/** 0.1.0 drops the fields of a ledger that it does not know, at its next compaction. */
const ledger = only('kept said removed reread outdated', {
  files: each(only('path did ref hiddenChange')),
  actions: each(only('what status ref error')),
})
const message = only('role model stop basis estimate callId isError', {
  source: oneOf('human harness model checkpoint engine'),
  checkpoint: only('ref summary', { ledger }),
  blocks,
  usage,
  native,
})
const SUMMARY = 'id text summarizer model recipe draft covers shadows'

/** Its rewinds only ever went back along the current branch, and it would read these as such. */
export const NEWER_REWINDS = {
  returned: 'the host has returned to an earlier branch',
  dropped: 'the host has changed which messages it keeps',
}

/**
 * 0.1.0 skips any type of event that it does not know, but fails on a prune outside its compaction, and quotes the id.
 * So this event, which changes nothing, makes it refuse a log from there on.
 */
export const FENCE = {
  type: 'compaction/prune',
  data: { id: 'of format 2 (upgrade foldback to use this session)', strategy: 'fence', nodes: [] },
} satisfies NewEvent

export function isFence({ type, data }: NewEvent): boolean {
  return type === FENCE.type && isFields(data) && data.id === FENCE.data.id
}

const DATA = new Map<string, Shape>([
  ['user/message', message],
  ['assistant/message', message],
  ['tool/result', message],
  [
    'request/header',
    only('model provider system window learnedWindow maxOutputTokens outputReserve boundThinking format cwd', {
      tools: each(only('name description parameters', { native })),
      native,
    }),
  ],
  ['assistant/chunk', only('format chunk')],
  ['compaction/start', only('id trigger owner cause threshold')],
  ['compaction/summary', only(SUMMARY, { usage, batch: each((event) => isFormat1(event as NewEvent)) })],
  ['compaction/draft', only(SUMMARY, { usage, purpose: oneOf('preview ahead part') })],
  ['compaction/prune', only('id strategy nodes tokens')],
  ['compaction/end', only('id code reason tokens', { outcome: oneOf('committed skipped failed interrupted') })],
  ['surface/pin', only('origin pinned')],
  [
    'surface/revert',
    only('to later surface', { reason: (reason) => !Object.values<unknown>(NEWER_REWINDS).includes(reason) }),
  ],
  ['surface/drop-reasoning', only('through reason')],
  ['engine-basic/summary-failed', anything],
])

/** The events of other owners are their plugins' business, in any release. */
const OURS = /^(user|assistant|tool|request|compaction|surface|session|summary|engine-basic|gateway)\//

/** Whether 0.1.0 reads the event as we do. Where it does not, it would skip what is new rather than refuse it. */
export function isFormat1({ type, data }: NewEvent): boolean {
  return !isFence({ type, data }) && (DATA.get(type)?.(data) ?? !OURS.test(type))
}
