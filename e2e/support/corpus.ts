import { readFileSync } from 'node:fs'
import { join } from 'node:path'

/** A real transcript, with the counts that its manifest gives. */
export interface CorpusFile {
  /** Such as `codex/go-sync-nul-in-output.jsonl`. */
  readonly file: string
  readonly path: string
  readonly format: string
  readonly bytes: number
  readonly [count: string]: unknown
}

const folder = process.env.FOLDBACK_CORPUS

/** The corpus is other people's, and no part of this repository. Tests that need it skip without it. */
export const hasCorpus = Boolean(folder)

/** The files in these formats, or in all. There are none unless FOLDBACK_CORPUS names their folder. */
export function corpusFiles(...formats: string[]): CorpusFile[] {
  if (!folder) return []
  const { files }: { files: CorpusFile[] } = JSON.parse(readFileSync(join(folder, 'manifest.json'), 'utf8'))
  return files
    .filter(({ format }) => formats.length === 0 || formats.includes(format))
    .map((file) => ({ ...file, path: join(folder, file.file) }))
}
