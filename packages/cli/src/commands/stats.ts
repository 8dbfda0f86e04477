import type { Command } from 'commander'
import { type Counter, emptyState, type Header, type Node, plural, readOriginals, SurfaceEditor, stepsOf } from '#core'
import { gistOf } from '../compaction-report.js'
import { withContext } from '../context.js'
import { fromFlag, jsonFlag, modelFlag } from '../flags.js'
import { type InputFlags, readInput, scratchSession } from '../input.js'
import { figure, print, printJson, table } from '../terminal.js'
import { KINDS, sharesOf } from '../token-kinds.js'

const LARGEST = 10

interface ToolRow {
  tool: string
  calls: number
  arguments: number
  results: number
}

function byKind(header: Header, nodes: readonly Node[], counter: Counter): { kind: string; tokens: number }[] {
  const shares = [
    { kind: KINDS[0], tokens: counter.header(header) },
    ...nodes.flatMap(({ message }) => sharesOf(message, counter)),
  ]
  return KINDS.map((kind) => ({
    kind,
    tokens: shares.reduce((sum, share) => sum + (share.kind === kind ? share.tokens : 0), 0),
  }))
}

function byTool(nodes: readonly Node[], counter: Counter): ToolRow[] {
  const rows = new Map<string, ToolRow>()
  for (const { call, result } of stepsOf(nodes).flatMap(({ exchanges }) => exchanges)) {
    const row = rows.get(call.name) ?? { tool: call.name, calls: 0, arguments: 0, results: 0 }
    row.calls++
    row.arguments += counter.text(call.arguments)
    row.results += result ? counter.message(result.message) : 0
    rows.set(call.name, row)
  }
  return [...rows.values()].sort((a, b) => b.arguments + b.results - a.arguments - a.results)
}

function largest(
  nodes: readonly Node[],
  counter: Counter,
): { seq: number; role: string; tokens: number; start: string }[] {
  return nodes
    .toSorted((a, b) => counter.message(b.message) - counter.message(a.message))
    .slice(0, LARGEST)
    .map((node) => ({
      seq: node.seq,
      role: node.message.role,
      tokens: counter.message(node.message),
      start: gistOf(node),
    }))
}

export function addStats(program: Command): void {
  program
    .command('stats')
    .summary('say what fills the window')
    .description(
      "Counts a transcript's whole history by kind and by tool, and lists its largest messages. It stores nothing.",
    )
    .argument('<file>', 'a transcript, or - for stdin')
    .addOption(modelFlag())
    .addOption(fromFlag())
    .addOption(jsonFlag())
    .action(async (file: string, flags: InputFlags & { model?: string }) => {
      const input = await readInput(file, flags)
      await withContext({ db: 'memory' }, async (ctx) => {
        const session = await scratchSession(ctx, input, { model: flags.model })
        const { state } = session
        const counter = ctx.tokenMeter.counter(state)
        const history = new SurfaceEditor(emptyState)
        for (const node of await readOriginals(session.log)) history.append(node)
        const { nodes } = history
        const kinds = byKind(state.header, nodes, counter)
        const tokens = kinds.reduce((sum, row) => sum + row.tokens, 0)
        const totals = {
          format: input.format,
          encoding: counter.encoding,
          messages: nodes.length,
          tokens,
          surfaceTokens: ctx.tokenMeter.measure(state),
        }
        const [tools, items] = [byTool(nodes, counter), largest(nodes, counter)]
        if (flags.json) return printJson({ ...totals, kinds, tools, largest: items, warnings: input.warnings })

        const compacted = state.editedAt < 0 ? '' : `; ${figure(totals.surfaceTokens)} since its last compaction`
        const parts = [
          `${plural(tokens, 'token')} in ${plural(nodes.length, 'message')} (${input.format}, ${counter.encoding})${compacted}`,
          table(
            ['KIND', 'TOKENS', '%'],
            kinds.map((row) => [row.kind, row.tokens, (100 * row.tokens) / (tokens || 1)]),
          ),
          tools.length > 0 && table(['TOOL', 'CALLS', 'ARGUMENTS', 'RESULTS'], tools.map(Object.values)),
          table(['SEQ', 'ROLE', 'TOKENS', 'LARGEST MESSAGES'], items.map(Object.values)),
        ]
        await print(parts.filter(Boolean).join('\n\n'))
      })
    })
}
