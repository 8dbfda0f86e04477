import { createReadStream } from 'node:fs'
import { json as readJson } from 'node:stream/consumers'
import { type Command, InvalidArgumentError } from 'commander'
import {
  type Context,
  FoldbackError,
  messageOf,
  sumUsage,
  type Tally,
  type UsageOptions,
  type UsageReport,
} from '#core'
import { withStored } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, labelFlag, prefixFlag, type SelectionFlags } from '../flags.js'
import { signal } from '../interrupt.js'
import { nameIn, selectionOf, withNamed } from '../naming.js'
import { print, printJson, report, table } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags, SelectionFlags, Pick<UsageOptions, 'by' | 'since' | 'until'> {
  prices?: string
}

function grouping(text: string): UsageOptions['by'] {
  if (text === 'session' || text === 'tenant' || text === 'model') return text
  const label = /^label:(.+)$/.exec(text)?.[1]
  if (label) return { label }
  throw new InvalidArgumentError('Give session, tenant, model or label:KEY.')
}

function moment(text: string): number {
  const time = /^\d{4}-\d\d/.test(text) ? Date.parse(text) : Number.NaN
  if (Number.isNaN(time)) throw new InvalidArgumentError('Give a date such as 2026-03-01, or 2026-03-01T12:00Z.')
  return time
}

async function pricesIn(file: string | undefined): Promise<UsageOptions['prices']> {
  try {
    return file === undefined ? undefined : ((await readJson(createReadStream(file))) as UsageOptions['prices'])
  } catch (error) {
    throw new FoldbackError('bad-input', `the prices in ${file} cannot be read: ${messageOf(error)}`)
  }
}

function linesOf(name: string, { agent, foldback }: UsageReport['total']): (string | number)[][] {
  const line = (who: string, { calls, input, cacheRead, cacheWrite, output, cost }: Tally) =>
    calls > 0
      ? [[name, who, calls, input, cacheRead, cacheWrite, output, ...(cost === undefined ? [] : [cost.toFixed(4)])]]
      : []
  return [...line('agent', agent), ...line('foldback', foldback)]
}

async function show(ctx: Context, usage: UsageReport, { by = 'session', json, prices }: Flags): Promise<void> {
  if (json) return printJson(usage)
  const { rows, total, unpriced } = usage
  if (rows.length === 0) return report('No calls to a model are logged.')
  const lines = rows.flatMap(({ key, tenant, ...tallies }) =>
    linesOf(key === null ? '(none)' : by === 'session' ? nameIn(ctx, { id: key, tenant }) : key, tallies),
  )
  const group = (typeof by === 'string' ? by : by.label).toUpperCase()
  const titles = [group, 'BY', 'CALLS', 'INPUT', 'CACHE READ', 'CACHE WRITE', 'OUTPUT', ...(prices ? ['COST'] : [])]
  await print(table(titles, rows.length > 1 ? [...lines, ...linesOf('(all)', total)] : lines))
  const unreported = total.agent.unreported + total.foldback.unreported
  if (unreported > 0) report(`Calls with no figures, as they failed, were cut off or reported none: ${unreported}.`)
  if (unpriced.length > 0) report(`The cost leaves out these models, which have no price: ${unpriced.join(', ')}.`)
}

export function addUsage(program: Command): void {
  program
    .command('usage')
    .summary('add up tokens and cost')
    .description(
      "Adds up the tokens that providers reported, the agent's and Foldback's own apart. INPUT includes the cache's.",
    )
    .argument('[session]', 'this session and those linked to it; by default, every session')
    .option('--by <what>', 'session (the default), tenant, model or label:KEY', grouping)
    .option('--since <date>', 'only calls from then on', moment)
    .option('--until <date>', 'only calls before then', moment)
    .option(
      '--prices <file>',
      'JSON of {"MODEL": {"input", "output", "cacheRead", "cacheWrite"}}, for a million tokens',
    )
    .addOption(labelFlag('only sessions with this label'))
    .addOption(prefixFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (name: string | undefined, flags: Flags) => {
      const { by, since, until, label, prefix } = flags
      if (name !== undefined && (label || prefix))
        throw new FoldbackError('bad-options', 'name a session, or select some with --label and --prefix, not both')
      const options = { by, since, until, prices: await pricesIn(flags.prices), signal }
      const run = async (ctx: Context, which: UsageOptions) =>
        show(ctx, await sumUsage(ctx, { ...options, ...which }), flags)
      return name === undefined
        ? withStored(flags, (ctx) => run(ctx, selectionOf(ctx, flags)))
        : withNamed(flags, name, (ctx, session) => run(ctx, { session }))
    })
}
