import { z } from 'zod'
import { type Counter, definePlugin, defineTool, firstCodePoints } from '#core'
import { directoriesProjection, type Superseded, staleRow, supersededOnSurface } from '#effects'

/** A command can hold a whole file, and the report must not. */
const SUBJECT_LENGTH = 120

export const staleInputSchema = z.strictObject({
  safeOnly: z.boolean().default(false).describe('List only the results that are safe to drop.'),
  limit: z.int().min(1).max(200).default(20).describe('How many results to list, largest first.'),
})

/** The totals of all findings, and a row for each of the largest. It holds refs and sizes, and no result's content. */
function staleReport(
  found: readonly Superseded[],
  counter: Counter,
  { safeOnly, limit }: z.output<typeof staleInputSchema>,
): string {
  const rows = found.map((finding) => staleRow(finding, counter))
  const safe = rows.filter(({ safeToDrop }) => safeToDrop)
  const [outdated, safeToDrop] = [rows, safe].map((some) => ({
    results: some.length,
    tokens: some.reduce((sum, { tokens }) => sum + tokens, 0),
  }))
  const largest = (safeOnly ? safe : rows)
    .toSorted((a, b) => b.tokens - a.tokens)
    .slice(0, limit)
    .map(({ staleSeq: _stale, freshSeq: _fresh, ...row }) => ({
      ...row,
      subject: firstCodePoints(row.subject, SUBJECT_LENGTH),
    }))
  return JSON.stringify({ outdated, safeToDrop, largest })
}

/** Offers the model `stale_context`, which only reads. */
export const StaleContext = definePlugin({
  name: 'StaleContext',
  needs: ['tokenMeter'],
  options: z.strictObject({}),
  start(scope) {
    const tool = defineTool({
      name: 'stale_context',
      description:
        'Lists the tool results in this conversation that are out of date, because the file was read again or ' +
        'edited, or the command was run again. One is safe to drop if all its lines were shown again or replaced. ' +
        'It gives refs and sizes, and changes nothing.',
      input: staleInputSchema,
      async run(input, session, options) {
        const state = await session.refresh(options)
        const found = supersededOnSurface(state, { rules: scope.all('toolRule') })
        return { blocks: [{ type: 'text', text: staleReport(found, scope.get('tokenMeter').counter(state), input) }] }
      },
    })
    scope.add('projection', directoriesProjection)
    scope.add('tool', tool)
  },
})
