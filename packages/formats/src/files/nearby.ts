import { createReadStream } from 'node:fs'
import { lstat, readdir, readFile, realpath } from 'node:fs/promises'
import { dirname, join, sep } from 'node:path'
import { hasCode, LIMITS, unlessFailed } from '#core'
import type { Nearby } from '../harnesses/harness.js'
import { asFields } from '../json.js'
import type { Tally } from '../tally.js'
import { utf8Of } from './bytes.js'
import { readRecords } from './records.js'

async function filesUnder(folder: string, deep: boolean): Promise<string[]> {
  const entries = (await unlessFailed(readdir(folder, { withFileTypes: true }))) ?? []
  const found = entries.map((entry) => {
    const path = join(folder, entry.name)
    return entry.isDirectory() && deep ? filesUnder(path, deep) : entry.isFile() ? [path] : []
  })
  return (await Promise.all(found)).flat()
}

/**
 * The files around the transcript at `given`, within `folders` if there are any. A transcript may come from anybody,
 * so no link is followed, and all that is read counts towards one limit.
 */
export async function nearbyFiles(
  given: string,
  folders: readonly string[] | undefined,
  tally: Tally,
  signal: AbortSignal | undefined,
): Promise<Nearby | undefined> {
  const path = await unlessFailed(realpath(given))
  if (!path) return undefined
  const roots = folders && (await Promise.all(folders.map((folder) => unlessFailed(realpath(folder)))))
  let left: number = LIMITS.fileBytes

  async function mayRead(file: string, limit: number): Promise<boolean> {
    signal?.throwIfAborted()
    if (roots && !roots.some((root) => root && file.startsWith(join(root, sep)))) return false
    const [stats, folder] = await Promise.all([unlessFailed(lstat(file)), unlessFailed(realpath(dirname(file)))])
    if (!stats?.isFile() || folder !== dirname(file) || stats.size > Math.min(limit, left)) return false
    left -= stats.size
    return true
  }

  return {
    path,
    list: filesUnder,
    text: async (file) =>
      (await mayRead(file, LIMITS.messageBytes)) ? unlessFailed(readFile(file, 'utf8')) : undefined,
    async records(file, take) {
      if (!(await mayRead(file, LIMITS.fileBytes))) return
      try {
        await readRecords(utf8Of(createReadStream(file), tally, signal), tally, ({ value }) => take(asFields(value)))
      } catch (error) {
        if (!hasCode(error, 'bad-input') && !Object(error).syscall) throw error
      }
    },
  }
}
