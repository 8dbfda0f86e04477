import { createReadStream } from 'node:fs'
import { readdir, realpath, stat } from 'node:fs/promises'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { unlessFailed } from '#core'
import { openingOf } from '#formats'

/** A transcript names its working directory in one of its first rows. */
const HEAD_BYTES = 64 * 1024
/** Leaves out `agent-*.jsonl`, the transcripts of Claude Code's subagents. Codex packs its older rollouts. */
const MAIN_TRANSCRIPT = /^(?!agent-).*\.jsonl(?:\.zst)?$/
/** In the first line of a rollout that Codex started by itself. Inside a text, these quotes would be escaped. */
const SIDE_THREAD = /"source":\s*\{\s*"(?:subagent|internal)"|"thread_source":\s*"(?:subagent|thread_title)"/

export interface TranscriptFile {
  /** The real path: it has no symbolic link and no `..` in it. */
  readonly path: string
  readonly size: number
  readonly mtimeMs: number
}

/** The folders that the server was given. Every file that it reads comes through here. */
export class Folders {
  constructor(readonly paths: readonly string[]) {}

  /** The file at an absolute path, or at one relative to a folder, if it really lies under a folder. */
  async find(name: string): Promise<TranscriptFile | undefined> {
    const roots = await this.#roots()
    // A rollout may have been packed since the agent learnt its name.
    for (const candidate of roots.flatMap((root) => [resolve(root, name), resolve(root, `${name}.zst`)])) {
      const path = await unlessFailed(realpath(candidate))
      const file = path && roots.some((other) => path.startsWith(join(other, sep))) && (await fileAt(path))
      if (file) return file
    }
    return undefined
  }

  /** The transcript that was last written to, of those recorded in the project's folder. */
  async newestOf(project: string): Promise<TranscriptFile | undefined> {
    const names = [project, (await unlessFailed(realpath(project))) ?? project]
    const files = (await Promise.all((await this.#roots()).map(transcriptsUnder))).flat()
    for (const file of files.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
      if (await isMainThreadOf(file, names)) return file
    }
    return undefined
  }

  async #roots(): Promise<string[]> {
    const roots = await Promise.all(this.paths.map((path) => unlessFailed(realpath(path))))
    return roots.filter((root) => root !== undefined)
  }
}

async function fileAt(path: string): Promise<TranscriptFile | undefined> {
  const stats = await unlessFailed(stat(path))
  return stats?.isFile() ? { path, size: stats.size, mtimeMs: stats.mtimeMs } : undefined
}

/** It follows no link, so it cannot leave the folder. */
async function transcriptsUnder(folder: string): Promise<TranscriptFile[]> {
  const entries = (await unlessFailed(readdir(folder, { withFileTypes: true }))) ?? []
  const found = entries.map(async (entry) => {
    const path = join(folder, entry.name)
    if (entry.isDirectory()) return transcriptsUnder(path)
    return (entry.isFile() && MAIN_TRANSCRIPT.test(entry.name) && (await fileAt(path))) || []
  })
  return (await Promise.all(found)).flat()
}

async function isMainThreadOf({ path }: TranscriptFile, project: readonly string[]): Promise<boolean> {
  const head = (await unlessFailed(openingOf(createReadStream(path), HEAD_BYTES))) ?? ''
  if (SIDE_THREAD.test(head.split('\n', 1).join())) return false
  const cwd = /"cwd":\s*("(?:[^"\\]|\\.)*")/.exec(head)?.[1]
  if (cwd) return project.some((name) => JSON.stringify(name) === cwd)
  // Claude Code names the folder after the project. Two projects can share that name, so it is the last resort.
  return project.some((name) => name.replace(/[^a-zA-Z0-9]/g, '-') === basename(dirname(path)))
}
