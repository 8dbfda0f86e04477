import type { Command } from 'commander'
import { compilePattern, describe, listHit, refOfPart, search, withoutOverlap } from '#tools'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, wholeNumber } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { figure, print, printJson, report } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags {
  regex?: boolean
  all?: boolean
  ref?: string
  context: number
  limit: number
}

export function addSearch(program: Command): void {
  program
    .command('search')
    .summary('find text in what left the surface')
    .description('Lists the lines that hold a text, oldest first, each with the ref of its message. Case is ignored.')
    .argument('<session>')
    .argument('<text>')
    .option('--regex', 'read the text as a regular expression, in RE2 syntax')
    .option('--all', 'also search what is still on the surface')
    .option('--ref <ref>', 'search only what this ref or tool call id stands for')
    .option('--context <lines>', 'lines to show on each side of a match', wholeNumber(0), 0)
    .option('--limit <matches>', 'the most matches to list', wholeNumber(1), 100)
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (name: string, pattern: string, { json, regex, all, ref, context, limit, ...flags }: Flags) => {
      const { find } = await compilePattern(pattern, regex ? 'regex' : 'text', { signal })
      await withNamed(flags, name, async (ctx, id) => {
        const session = await ctx.sessions.get(id, { signal })
        const found = await search(session, find, { ref, all, context, limit: limit + 1, signal })
        const hits = found.slice(0, limit)
        if (json) {
          const rows = hits.map(async ({ part, line, text, before, after }) => {
            const about = await describe(part, session.log, { signal })
            return { ref: refOfPart(part), about, line, text, before, after }
          })
          await printJson(await Promise.all(rows))
        } else {
          const listed = withoutOverlap(hits)
          for (const [index, hit] of listed.entries())
            await print(await listHit(hit, listed[index - 1], session.log, { signal }))
        }
        if (found.length > limit) report(`There are more matches than these ${figure(limit)}; raise --limit.`)
        if (found.length === 0)
          report(all || ref ? 'No match.' : 'No match in what left the surface; --all searches the rest too.')
      })
    })
}
