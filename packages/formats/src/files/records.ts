import { isFields } from '#core'
import { badInput } from '../content.js'
import { Tally } from '../tally.js'
import { type TranscriptSource, utf8Of } from './bytes.js'
import { type Row, RowSplitter } from './rows.js'

/** Emits a file's records: its outermost objects, or the items of its one list. */
export async function readRecords(
  chunks: AsyncIterable<Buffer>,
  tally: Tally,
  emit: (row: Row) => void,
): Promise<void> {
  let lists = 0
  const splitter = new RowSplitter(tally, ({ value, line }) => {
    if (isFields(value)) emit({ value, line })
    else if (++lists > 1) throw badInput(`line ${line}: a second list begins here; put one conversation in a file`)
    else for (const item of value as unknown[]) emit({ value: item, line })
  })
  for await (const chunk of chunks) splitter.push(chunk)
  splitter.end()
}

/** The text with which a file opens, however it is packed or encoded: at least `bytes` of it, if it has so many. */
export async function openingOf(source: TranscriptSource, bytes: number): Promise<string> {
  let opening = Buffer.alloc(0)
  for await (const chunk of utf8Of(source, new Tally(), undefined)) {
    opening = Buffer.concat([opening, chunk])
    if (opening.length >= bytes) break
  }
  return opening.toString()
}
