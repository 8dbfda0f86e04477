import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import type { SessionInfo } from '../log/log.js'
import { type Spending, spendingIn } from '../log/spending.js'
import { FoldbackError, hasCode, noSuchSession, parse } from '../model/errors.js'
import { sessionKey } from '../model/names.js'
import { linkedIn } from './links.js'
import { poolOf } from './pool.js'
import { conditionsOf, narrows, type Selection } from './selection.js'
import type { Sessions } from './sessions.js'

const price = z.number().nonnegative()
const PRICED_TOKENS = 1_000_000

/** By a model's exact name, for a million tokens. Cached tokens cost as much as other input unless they have a price. */
const pricesSchema = z.record(
  z.string(),
  z.strictObject({ input: price, output: price, cacheRead: price.optional(), cacheWrite: price.optional() }),
)

const settingsSchema = z.object({
  /** Only this session, with the conversations that are linked to it. */
  session: z.string().optional(),
  by: z.union([z.enum(['session', 'tenant', 'model']), z.strictObject({ label: z.string() })]).default('session'),
  /** Only what was logged from `since` on and before `until`, in milliseconds. */
  since: z.number().default(0),
  until: z.number().optional(),
  prices: pricesSchema.optional(),
})

export type UsageOptions = z.input<typeof settingsSchema> & Selection & Abortable
type Settings = z.output<typeof settingsSchema>

/** `input` includes the tokens that were read from the cache and written to it. */
export interface Tally {
  calls: number
  /** Calls with no figures: they failed or were cut off, or their provider reported none. */
  unreported: number
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
  /** With `prices`: the cost of the calls whose model has one. */
  cost?: number
}

export interface UsageRow {
  /** The session, tenant, model or label's value. It is null for those that have none. */
  readonly key: string | null
  /** Of a session. */
  readonly tenant?: string
  readonly agent: Tally
  /** Foldback's own calls, for summaries. */
  readonly foldback: Tally
}

export interface UsageReport {
  /** Those with the most tokens first. */
  readonly rows: readonly UsageRow[]
  readonly total: Pick<UsageRow, 'agent' | 'foldback'>
  /** With `prices`: the models whose calls are missing from the cost. */
  readonly unpriced: readonly string[]
}

function tallies({ prices }: Settings): UsageReport['total'] {
  const none = { calls: 0, unreported: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...(prices && { cost: 0 }) }
  return { agent: { ...none }, foldback: { ...none } }
}

function costOf({ models, usage }: Spending, prices: Settings['prices'] = {}): number | undefined {
  const [rates] = models.flatMap((model) => (Object.hasOwn(prices, model) && prices[model]) || [])
  if (!rates || !usage) return undefined
  const { input, output, cacheRead = 0, cacheWrite = 0 } = usage
  const cached = cacheRead * (rates.cacheRead ?? rates.input) + cacheWrite * (rates.cacheWrite ?? rates.input)
  return (Math.max(0, input - cacheRead - cacheWrite) * rates.input + cached + output * rates.output) / PRICED_TOKENS
}

function add(tally: Tally, { usage }: Spending, cost: number | undefined): void {
  tally.calls++
  if (!usage) tally.unreported++
  for (const kind of ['input', 'output', 'cacheRead', 'cacheWrite'] as const) tally[kind] += usage?.[kind] ?? 0
  if (cost !== undefined) tally.cost = (tally.cost ?? 0) + cost
}

type Counted = Pick<SessionInfo, 'id' | 'tenant' | 'labels' | 'parent'>

function groupOf(session: Counted, { models }: Spending, by: Settings['by']): Pick<UsageRow, 'key' | 'tenant'> {
  const { id, tenant, labels = {} } = session
  if (by === 'session') return { key: id, ...(tenant !== undefined && { tenant }) }
  if (by === 'tenant') return { key: tenant ?? null }
  if (by === 'model') return { key: models[0] ?? null }
  return { key: (Object.hasOwn(labels, by.label) && labels[by.label]) || null }
}

async function* withItsLinks(sessions: Sessions, id: string, options: Abortable): AsyncIterable<Counted> {
  const [{ log }, { tenant }] = [poolOf(sessions), sessions]
  const root = await log.find(sessionKey({ id, tenant }), options)
  if (!root) throw noSuchSession(id)
  for (const each of [id, ...(await linkedIn(id, root, options))]) {
    yield (log.catalogue && (await sessions.info(each, options))) || { id: each, tenant }
  }
}

/** It folds no log and opens no session, so those that are in use stay in memory. */
async function* ownSpending(sessions: Sessions, session: Counted, options: Abortable): AsyncIterable<Spending> {
  const inherited = session.parent?.at ?? -1
  try {
    const log = await poolOf(sessions).log.find(sessionKey(session), options)
    if (!log) return
    for await (const spending of spendingIn(log, options)) if (spending.seq > inherited) yield spending
  } catch (error) {
    if (!hasCode(error, 'session-deleted')) throw error
  }
}

/** Adds up what the sessions that match have spent on models. It reads each of their logs once. */
export async function sumUsage({ sessions }: { sessions: Sessions }, options: UsageOptions = {}): Promise<UsageReport> {
  const { signal, session: id, by, since, until, prices, ...selection } = options
  const settings = parse(settingsSchema, { session: id, by, since, until, prices }, 'bad-options', 'sumUsage')
  if (id !== undefined && narrows({ ...conditionsOf(selection, sessions.tenant), tenant: null }))
    throw new FoldbackError('bad-options', 'sumUsage takes a session, or conditions that select some, not both')
  const rows = new Map<string, UsageRow>()
  const [total, unpriced] = [tallies(settings), new Set<string>()]
  const counted = id === undefined ? sessions.list({ ...selection, signal }) : withItsLinks(sessions, id, { signal })
  for await (const session of counted) {
    for await (const spending of ownSpending(sessions, session, { signal })) {
      if (spending.time < settings.since || spending.time >= (until ?? Infinity)) continue
      const group = groupOf(session, spending, settings.by)
      const row = rows.get(JSON.stringify(group)) ?? { ...group, ...tallies(settings) }
      rows.set(JSON.stringify(group), row)
      const cost = costOf(spending, prices)
      if (prices && spending.usage && cost === undefined) unpriced.add(spending.models[0] ?? 'unknown')
      for (const sums of [row, total]) add(sums[spending.by], spending, cost)
    }
  }
  const tokens = ({ agent, foldback }: UsageRow): number =>
    agent.input + agent.output + foldback.input + foldback.output
  return { rows: [...rows.values()].sort((a, b) => tokens(b) - tokens(a)), total, unpriced: [...unpriced].sort() }
}
