// What superseded results, and each preset alone, free of the whole history of real transcripts.
// Usage: FOLDBACK_CORPUS=FOLDER npm run bench:stale
import { createReadStream } from 'node:fs'
import { Context, MemoryLog, type Message, type Node } from '#core'
import { findSuperseded } from '#effects'
import { readTranscript } from '#formats'
import { Offload, PRESETS, type PresetName, ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { corpusFiles, hasCorpus } from '../e2e/support/corpus.js'
import { lostLines } from '../e2e/support/lost-lines.js'

const FORMATS = ['claude-code', 'codex', 'pi', 'openai-chat']
const PRUNERS = ['ToolResultPruner', ...(Object.keys(PRESETS) as PresetName[])] as const

/** The figures of one transcript, with the harness's own compactions left out. */
async function measure(path: string): Promise<Record<string, number>> {
  const transcript = await readTranscript(createReadStream(path))
  if (!('entries' in transcript)) return {}
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  await ctx.plugin(TiktokenMeter)
  const session = await ctx.sessions.open('transcript')
  await session.import({ ...transcript, entries: transcript.entries.filter(({ kind }) => kind !== 'compaction') })
  const counter = ctx.tokenMeter.counter(session.state)
  const tokensOf = (items: readonly { message: Message }[]) =>
    items.reduce((sum, { message }) => sum + counter.message(message), 0)

  const events = []
  for await (const page of session.log.read()) events.push(...page)
  const found = findSuperseded(events)
  const safe: Node[] = found.filter(({ safeToDrop }) => safeToDrop).map(({ stale }) => stale)
  const figures: Record<string, number> = {
    'tokens in all': tokensOf(session.state.nodes),
    'outdated results': found.length,
    'outdated tokens': tokensOf(found.map(({ stale }) => stale)),
    'safe results': safe.length,
    'safe tokens': tokensOf(safe),
    'lines lost': lostLines(await session.originals(), new Set(safe.map(({ message }) => message))).length,
  }
  for (const name of PRUNERS) {
    const plugin = await (name === 'ToolResultPruner'
      ? ctx.plugin(ToolResultPruner)
      : ctx.plugin(Offload, { strategies: [name] }))
    const state = await session.refresh()
    const prunes = ctx
      .all('pruner')
      .flatMap((own) => own.prune({ state, candidates: state.nodes, counter, utilization: 1 }))
    const origins = new Set(prunes.map(({ origin }) => origin))
    figures[`freed by ${name}`] = tokensOf(state.nodes.filter(({ origin }) => origins.has(origin))) - tokensOf(prunes)
    await plugin.dispose()
  }
  await ctx.dispose()
  return figures
}

if (!hasCorpus) throw new Error('set FOLDBACK_CORPUS to a folder of transcripts with a manifest.json')
const table: Record<string, Record<string, number>> = {}
for (const { format, path } of corpusFiles(...FORMATS)) {
  for (const [name, figure] of Object.entries({ transcripts: 1, ...(await measure(path)) })) {
    table[name] ??= Object.fromEntries([...FORMATS, 'all'].map((column) => [column, 0]))
    for (const column of [format, 'all']) table[name][column] += figure
  }
}
console.table(table)
if (table['lines lost']?.all !== 0) process.exitCode = 1
