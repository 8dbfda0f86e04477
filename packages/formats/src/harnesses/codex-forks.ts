// A fork's rollout holds only its own records. Its `history_base` names the rollout whose beginning it inherits.
import { dirname, join } from 'node:path'
import type { Fields } from '#core'
import { quoted } from '../content.js'
import { asCount, asFields, asText } from '../json.js'
import type { Tally } from '../tally.js'
import type { Nearby, RecordReader } from './harness.js'

const FOLDERS = ['sessions', 'archived_sessions']
const HOME = new RegExp(`^(.*)[\\\\/](?:${FOLDERS.join('|')})[\\\\/]`)

interface Base {
  /** It ends the name of the rollout's file. */
  readonly id: string
  /** The ordinal of the first record that is not inherited. Ordinals run on from a rollout into its forks. */
  readonly end: number
}

function baseOf({ type, payload }: Fields = {}): Base | undefined {
  const { thread_id, end_ordinal_exclusive } = asFields(asFields(payload).history_base)
  const id = type === 'session_meta' ? asText(thread_id) : undefined
  return id ? { id, end: asCount(end_ordinal_exclusive) ?? Infinity } : undefined
}

/** The files beside this one, and those in Codex's own folders if it lies in one of them. */
async function rolloutsAround({ path, list }: Nearby): Promise<string[]> {
  const home = HOME.exec(path)?.[1]
  const stored = home === undefined ? [] : FOLDERS.map((folder) => list(join(home, folder), true))
  return (await Promise.all([list(dirname(path), false), ...stored])).flat().filter((other) => other !== path)
}

/** The records that a fork inherits, oldest first. Its base may be a fork too. */
async function inherited(first: Base, nearby: Nearby | undefined, tally: Tally): Promise<Fields[]> {
  const unread = new Set(nearby && (await rolloutsAround(nearby)))
  const parts: Fields[][] = []
  for (let base: Base | undefined = first; base; base = baseOf(parts[0]?.[0])) {
    const { id, end } = base
    const file = [...unread].find((path) => path.endsWith(`${id}.jsonl`) || path.endsWith(`${id}.jsonl.zst`)) ?? ''
    const records: Fields[] = []
    let next = 0
    if (unread.delete(file)) {
      await nearby?.records(file, (record) => {
        if (next >= end) return
        next = (asCount(record.ordinal) ?? next) + 1
        if (next <= end) records.push(record)
      })
    }
    const rollout = `the rollout of thread ${quoted(id)}`
    if (records.length === 0) tally.add(`inherited histories left out, since ${rollout} was not found beside this fork`)
    else if (next < end) tally.add(`inherited histories that may be incomplete, since ${rollout} ends early`)
    parts.unshift(records)
  }
  return parts.flat()
}

/** Gives `reader` the history that a fork inherits, and then the fork's own. */
export function followingForks(reader: RecordReader, tally: Tally): RecordReader {
  let isFirst = true
  let base: Base | undefined
  const own: Fields[] = []
  return {
    add(record, line) {
      if (base) own.push(record)
      else reader.add(record, line)
      if (isFirst) base = baseOf(record)
      isFirst = false
    },
    async finish(nearby) {
      const earlier = base ? await inherited(base, nearby, tally) : []
      for (const record of [...earlier, ...own]) reader.add(record, 0)
      return reader.finish(nearby)
    },
  }
}
