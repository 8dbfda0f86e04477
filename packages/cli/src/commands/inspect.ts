import { writeFile } from 'node:fs/promises'
import type { Command } from 'commander'
import { plural } from '#core'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { pageHtml } from '../inspect/html.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { printJson, progress, report } from '../terminal.js'

export function addInspect(program: Command): void {
  program
    .command('inspect')
    .summary('draw a session as one HTML file')
    .description(
      'Writes a page that shows what the model saw at each step, and when and why the rest left. The file needs no network, and holds the whole conversation.',
    )
    .argument('<session>')
    .requiredOption('--out <file>', 'the HTML file to write')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (name: string, { json, out, ...flags }: DbFlags & JsonFlags & { out: string }) => {
      const { reportOf } = await import('../inspect/replay.js')
      const drawn = await withNamed(flags, name, (ctx, id) => {
        progress('Replaying')
        return reportOf(ctx, id, { signal })
      })
      await writeFile(out, pageHtml(drawn), { signal })
      const { steps, compactions } = drawn.totals
      if (json) await printJson({ session: name, out, steps, compactions })
      else report(`Wrote ${out}: ${plural(steps, 'step')}, ${plural(compactions, 'compaction')}.`)
    })
}
