import { type Command, InvalidArgumentError } from 'commander'
import { type Event, firstCodePoints, plural, type ToolRule } from '#core'
import { findSuperseded, ruleOf, type StaleRow, staleRow, toolRowSchema } from '#effects'
import { withContext } from '../context.js'
import { fromFlag, jsonFlag, modelFlag } from '../flags.js'
import { type InputFlags, readInput, scratchSession } from '../input.js'
import { signal } from '../interrupt.js'
import { print, printJson, report, table } from '../terminal.js'

const SUBJECT_LENGTH = 80

interface StaleFlags extends InputFlags {
  model?: string
  safe?: boolean
  tool?: ToolRule[]
}

function addRule(text: string, rules: readonly ToolRule[] = []): ToolRule[] {
  const row = toolRowSchema.safeParse(/^(?<name>.+)=(?<does>\w+)(?::(?<argument>.+))?$/.exec(text)?.groups)
  if (row.success) return [...rules, ruleOf(row.data)]
  const kinds = toolRowSchema.shape.does.options.join(', ')
  throw new InvalidArgumentError(`Give NAME=DOES or NAME=DOES:ARGUMENT, where DOES is one of ${kinds}.`)
}

function amount(rows: readonly StaleRow[]): string {
  const tokens = rows.reduce((sum, row) => sum + row.tokens, 0)
  return `${plural(rows.length, 'result')} (${plural(tokens, 'token')})`
}

function cellsOf(row: StaleRow, cwd: string | undefined): (string | number)[] {
  const { subject, reason } = row
  const local = reason !== 're-run' && cwd && subject.startsWith(`${cwd}/`) ? subject.slice(cwd.length + 1) : subject
  const start = firstCodePoints(local.split('\n', 1)[0] ?? '', SUBJECT_LENGTH)
  const shown = start === local ? local : `${start}…`
  return [row.staleSeq, row.freshSeq, row.tokens, reason, row.safeToDrop ? 'yes' : 'no', row.tool, shown]
}

export function addStale(program: Command): void {
  program
    .command('stale')
    .summary('list superseded tool results')
    .description(
      "Lists the results in a transcript's whole history that a later read, edit or run has outdated. One is safe " +
        'to drop if each of its lines was shown again or replaced. It stores nothing.',
    )
    .argument('<file>', 'a transcript, or - for stdin')
    .option('--safe', 'list only the results that are safe to drop')
    .option('--tool <name=does[:argument]>', 'what another tool does, as in view=read:file; repeatable', addRule)
    .addOption(modelFlag())
    .addOption(fromFlag())
    .addOption(jsonFlag())
    .action(async (file: string, flags: StaleFlags) => {
      const input = await readInput(file, flags)
      await withContext({ db: 'memory' }, async (ctx) => {
        const session = await scratchSession(ctx, input, { model: flags.model })
        const pages: (readonly Event[])[] = []
        for await (const page of session.log.read({ signal })) pages.push(page)
        const { state } = session
        const counter = ctx.tokenMeter.counter(state)
        const surface = new Set(state.nodes.map(({ origin }) => origin))
        const rows = findSuperseded(pages.flat(), { rules: flags.tool }).map((finding) => ({
          ...staleRow(finding, counter),
          onSurface: surface.has(finding.stale.origin),
        }))
        const safe = rows.filter(({ safeToDrop }) => safeToDrop)
        const listed = flags.safe ? safe : rows
        if (flags.json) return printJson(listed)

        const cells = listed.map((row) => cellsOf(row, state.header.cwd))
        if (cells.length > 0)
          await print(table(['STALE', 'FRESH', 'TOKENS', 'REASON', 'SAFE', 'TOOL', 'SUBJECT'], cells))
        report(`Outdated: ${amount(rows)}. Safe to drop: ${amount(safe)}.`)
      })
    })
}
