import type { VNode } from 'preact'

const MOST_MARKS = 500

/** A text, with what the pattern finds in it marked. */
export function Marked({ text, pattern }: { text: string; pattern: RegExp | undefined }): VNode {
  const pieces: (string | VNode)[] = []
  let from = 0
  for (const { index, 0: found } of pattern ? text.matchAll(pattern) : []) {
    pieces.push(text.slice(from, index), <mark>{found}</mark>)
    from = index + found.length
    if (pieces.length >= 2 * MOST_MARKS) break
  }
  return <>{[...pieces, text.slice(from)]}</>
}
