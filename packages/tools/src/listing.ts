import type { Abortable, LogReader } from '#core'
import { cursorAt, describe, refOfPart } from './parts.js'
import type { Hit } from './search.js'

/**
 * A hit as grep would print it, to follow `previous`: under a label if it is in another part, and without the lines
 * that are already there.
 */
export async function listHit(
  hit: Hit,
  previous: Hit | undefined,
  log: LogReader,
  options: Abortable,
): Promise<string> {
  const { part, line, text, before, after, clippedAt } = hit
  const follows = previous?.part === part
  const listedThrough = follows ? previous.line + previous.after.length : 0
  const context = (lines: readonly string[], first: number): string[] =>
    lines.flatMap((other, index) => (first + index > listedThrough ? [`${first + index}- ${other}`] : []))
  return [
    ...(follows ? [] : [`[${refOfPart(part)} ${await describe(part, log, options)}]`]),
    ...context(before, line - before.length),
    `${line}: ${text}${clippedAt === undefined ? '' : ` [cursor ${cursorAt(part, clippedAt)}]`}`,
    ...context(after, line + 1),
  ].join('\n')
}

/** Ends each hit's context where the next hit begins, so that a matching line is listed once, as a match. */
export function withoutOverlap(hits: readonly Hit[]): Hit[] {
  return hits.map((hit, index) => {
    const next = hits[index + 1]
    return next?.part === hit.part ? { ...hit, after: hit.after.slice(0, Math.max(0, next.line - hit.line - 1)) } : hit
  })
}
