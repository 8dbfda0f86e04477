// The page's sentences about passes, caches and savings.
import type { Change, Pass, Savings, SummaryCall } from '../../src/inspect/report.js'
import type { CacheUse, Miss } from './cache.js'
import { capitalized, count, duration, figure, percent, sum } from './format.js'
import type { Timeline } from './timeline.js'

function lookUp(table: Record<string, string>, key: string): string | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined
}

const TRIGGERS = {
  pressure: 'the request had reached its threshold',
  'context-overflow': 'the provider refused the request as too large',
  manual: 'the host or the operator asked for it',
  agent: 'the model asked for it',
  native: 'the harness compacted its own history',
}

const RULES = {
  'standing-instructions': 'standing instructions',
  'live-request': 'the request being worked on',
  'user-words': "the user's earlier words",
  'open-plan': 'the open plan',
  excerpts: 'excerpts likely to be used again',
  'working-set': 'the files being worked on',
}
const KEPT_BY_NO_RULE = {
  pinned: 'pinned messages',
  recent: 'the recent steps',
  unnamed: 'by a rule that the log does not name',
}

/** Two sizes of one request that differ by more than this share are worth telling apart. */
const SAME_SIZE = 0.02

function isMeasuredOtherwise({ before, measured = before }: Pass): boolean {
  return Math.abs(measured - before) > SAME_SIZE * before
}

export function titleOf(change: Change): string {
  if (change.kind !== 'pass')
    return { undo: 'Undo', rewind: 'Rewind', thinking: 'Thinking dropped', redaction: 'Redaction' }[change.kind]
  const { outcome, trigger, summarizer } = change
  if (outcome === 'open') return 'Pass under way'
  if (outcome !== 'committed') return `Pass ${outcome}`
  return trigger === 'arrival' ? 'Cut on arrival' : summarizer ? 'Summary' : 'Pruning'
}

/** A clause that can follow "because". */
export function causeOf(change: Change): string {
  if (change.kind === 'undo') return 'a pass was taken back'
  if (change.kind === 'thinking') return `earlier thinking could not be sent (${change.reason})`
  if (change.kind !== 'pass') return change.reason
  const { trigger, code, reason, threshold, before, measured = before } = change
  if (code === 'media-limit') return "the request was past the provider's limits on pictures, pages or bytes"
  if (trigger === 'arrival') return reason || 'a new result was very large'
  if (trigger !== 'pressure' || !threshold) return lookUp(TRIGGERS, trigger) ?? `of the trigger “${trigger}”`
  const source = isMeasuredOtherwise(change) ? ", going by the provider's usage" : ''
  return `the request had grown to ${figure(measured)} tokens${source}, and the threshold is ${figure(threshold)}`
}

/** What came of a change, in the engine's words where it has any. */
export function outcomeOf(change: Change): string | undefined {
  const { kind, gone, made, reason } = change
  if (kind === 'redaction') return 'Earlier steps are shown as they are now, without it.'
  if (kind === 'thinking') return `${capitalized(count(made.length, 'reply', 'replies'))} lost their thinking.`
  if (kind !== 'pass') return `${count(gone.length, 'message')} left, and ${figure(made.length)} came back.`
  if (change.outcome === 'open')
    return 'It has not ended. If its worker has died, the next step or foldback recover ends it.'
  if (change.outcome !== 'committed') return `It changed nothing: ${reason}.`
  return ['arrival', 'native'].includes(change.trigger) ? undefined : `${capitalized(reason)}.`
}

export function ruleName(rule: string): string {
  const known = lookUp(RULES, rule)
  return lookUp(KEPT_BY_NO_RULE, rule) ?? (known ? `${known} (${rule})` : `by the rule ${rule}`)
}

/** The chart has a column for each request, and none for the moment before a pass. So its drop is not the saving. */
function inChart(timeline: Timeline, change: Change): string {
  const step = timeline.step(timeline.stepAfter(change))
  const before = timeline.steps[step.index - 1]
  if (!before || before.tokens - step.tokens === change.before - change.after) return ''
  const savedBy = (changes: readonly Change[]): number => sum(changes.map((each) => each.before - each.after))
  const [drop, others] = [before.tokens - step.tokens, savedBy(step.changes.filter((each) => each !== change))]
  const arrived = savedBy(step.changes) - drop
  const causes = [
    arrived !== 0 &&
      `${count(Math.abs(arrived), 'token')} ${arrived > 0 ? 'arrived' : 'left the prompt'} after ${timeline.nameOf(before.index)}`,
    others !== 0 &&
      `other changes before the same step ${others > 0 ? 'took out' : 'added'} ${figure(Math.abs(others))}`,
  ]
  return ` The chart ${drop < 0 ? 'rises' : 'drops'} by ${figure(Math.abs(drop))}, since ${causes.filter(Boolean).join(', and ')}.`
}

export function savingOf(timeline: Timeline, change: Change): string | undefined {
  const { before, after } = change
  if (before === after) return undefined
  const sizes = `${count(Math.abs(before - after), 'token')}, from ${figure(before)} to ${figure(after)}`
  const undo = change.kind === 'pass' && timeline.undoOf(change)
  if (undo) return `It took out ${sizes}, but was undone before ${timeline.nameOf(timeline.stepAfter(undo))}.`
  if (after > before) return `It added ${sizes}.`
  if (change.kind !== 'pass') return `It took out ${sizes}.`
  return `It saved ${sizes}${isMeasuredOtherwise(change) ? " by this page's count" : ''}.${inChart(timeline, change)}`
}

function callsText(calls: readonly SummaryCall[]): string {
  if (calls.length === 0) return 'no call to a model'
  const usages = calls.flatMap(({ usage }) => usage ?? [])
  const total = (key: 'input' | 'output' | 'cacheRead'): number => sum(usages.map((usage) => usage[key] ?? 0))
  const cached = total('cacheRead') > 0 ? `, ${figure(total('cacheRead'))} of them cached,` : ''
  const notes = (['failed', 'aborted', 'unanswered'] as const).flatMap((outcome) => {
    const these = calls.filter((call) => call.outcome === outcome)
    const errors = [...new Set(these.flatMap(({ error }) => error ?? []))].join(', ')
    return these.length > 0 ? `${figure(these.length)} ${outcome}${errors && `: ${errors}`}` : []
  })
  if (usages.length > 0) notes.push(`${count(total('input'), 'token')} in${cached} and ${figure(total('output'))} out`)
  return `${count(calls.length, 'call')} to a model${notes.length > 0 ? ` (${notes.join('; ')})` : ''}`
}

export function costOf(timeline: Timeline, pass: Pass): string {
  const { trigger, rewritten, paysAfter } = pass
  const calls = pass.calls.flatMap((index) => timeline.report.calls[index] ?? [])
  const model = trigger === 'native' ? "the harness's own call, which the log lacks" : callsText(calls)
  const undo = timeline.undoOf(pass)
  const wasSent = !undo || timeline.stepAfter(undo) > timeline.stepAfter(pass)
  const cache = rewritten > 0 && wasSent ? `${count(rewritten, 'token')} to cache anew` : 'nothing that was cached'
  const pays = paysAfter && trigger !== 'native' && !undo
  return `It cost ${model}, and ${cache}.${pays ? ` That is earned back in ${count(paysAfter, 'step')}.` : ''}`
}

export function cacheText({ reported, read, input }: CacheUse): string {
  const share = `${figure(read)} of ${count(input, 'token')} (${percent(read, input)})`
  return reported
    ? `The provider read ${share} from its cache.`
    : `A warm cache could give ${share}. No provider reported on this request.`
}

const MISSES = {
  first: 'This is the first request.',
  model: 'The model changed, and each has a cache of its own.',
  tools: 'The tool definitions changed, and they stand first in a request.',
  system: 'The system prompt changed, and it stands before all messages.',
  order: 'A late result went in beside its call, before messages that were cached.',
  short: 'The request before was probably too short to be cached.',
  unused: 'Nothing was read or written. The client may set no cache marks, or the provider may have no cache.',
  unknown:
    "It could have read more: as far as the log shows, this request extends the last. Look to the client's cache marks, or to the provider.",
}

export function missText(miss: Miss): string {
  if (miss.why === 'idle')
    return `The reply before came ${duration(miss.ms)} earlier, so the cache had probably expired.`
  if (miss.why === 'change') return `The history was rewritten, because ${causeOf(miss.change)}.`
  return MISSES[miss.why]
}

/** Such as "31% less", or "2% more". */
export function difference({ with: ours, without }: Savings['cost']): string {
  const share = percent(Math.abs(ours - without), without)
  return share === '0%' ? 'about the same' : `${share} ${ours < without ? 'less' : 'more'}`
}

export function savingsText({ shadow, inputTokens, cost }: Savings): string {
  const [ours, without] = [figure(inputTokens.with), figure(inputTokens.without)]
  const net = 'Net of cache prices and summaries, Foldback'
  const change = `${difference(cost)}: ${figure(cost.with)} against ${figure(cost.without)}, in tokens of plain input`
  return shadow
    ? `In the shadow: the client's own requests went out, with ${without} tokens of input, and ours would have had ${ours}. ${net} would have cost ${change}.`
    : `Input was ${ours} tokens, and would have been about ${without}. ${net} cost ${change}.`
}

export const RELATIONS = { fork: 'fork of', 'sub-agent': 'sub-agent of', link: 'another conversation under' }
