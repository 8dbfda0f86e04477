import { once } from 'node:events'
import type { Command } from 'commander'
import { FoldbackError } from '#core'
import { labelOf, lineRangeOf, type Passage, readPassages } from '#tools'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { endProgress, print, printJson, report } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags {
  lines?: string
  raw?: boolean
}

function wanted({ text, start, end }: Passage): string {
  return text.slice(start, end)
}

function rowOf(passage: Passage): object {
  const { part, ref, about, media } = passage
  return { ref, role: part.event.data.role, about, ...(media ?? { type: part.block.type, text: wanted(passage) }) }
}

async function printLabelled(passage: Passage): Promise<void> {
  const { media, end } = passage
  await print(labelOf(passage, end))
  await print(media ? (media.url ?? '(--raw or --json prints its data)') : wanted(passage).replace(/\n$/, ''))
}

async function printRaw(passage: Passage): Promise<void> {
  const { media, end } = passage
  report(labelOf(passage, end))
  endProgress()
  const content = media?.data === undefined ? (media?.url ?? wanted(passage)) : Buffer.from(media.data, 'base64')
  if (!process.stdout.write(content)) await once(process.stdout, 'drain', { signal })
}

export function addRetrieve(program: Command): void {
  program
    .command('retrieve')
    .summary('print the original behind a ref')
    .description("Prints the originals that a placeholder's ref, a checkpoint's ref or a tool call id stands for.")
    .argument('<session>')
    .argument('<ref>', 'a ref, or a tool call id')
    .option('--lines <range>', 'only these lines of one message, as in 40-80')
    .option('--raw', 'print the content alone, byte for byte, to a file or a pipe; labels go to stderr')
    .addOption(dbFlag())
    .addOption(jsonFlag().conflicts('raw'))
    .action(async (name: string, ref: string, { json, raw, lines: range, ...flags }: Flags) => {
      if (raw && process.stdout.isTTY) {
        throw new FoldbackError('bad-options', '--raw may print control codes; send it to a file or a pipe')
      }
      const lines = range === undefined ? undefined : lineRangeOf(range)
      await withNamed(flags, name, async (ctx, id) => {
        const { log } = await ctx.sessions.get(id, { signal })
        const rows: object[] = []
        for await (const passage of readPassages(log, ref, { lines, signal })) {
          if (json) rows.push(rowOf(passage))
          else await (raw ? printRaw : printLabelled)(passage)
        }
        if (json) await printJson(rows)
      })
    })
}
