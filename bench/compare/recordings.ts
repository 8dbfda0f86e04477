import { createReadStream, readdirSync } from 'node:fs'
import { join, relative, sep } from 'node:path'
import { type Needs, needsOf, type Script, scriptOf } from '#cli'
import { hasCode } from '#core'
import { readTranscript } from '#formats'

export interface Recording {
  /** Its path in the folder, without the extension. */
  readonly name: string
  readonly script: Script
  readonly needs: readonly Needs[]
}

/** The defaults were fitted on the sessions of four repositories. All other files are held out, and are reported apart. */
const FITTED = /\/(?:go-sync|ts-cli-chinese|rust-mise|kubernetes)-/

export function isFitted({ name }: Recording): boolean {
  return FITTED.test(name)
}

const EXTENSION = /\.jsonl?(?:\.\w+)?$/

/** Every transcript under a folder. A file that is no transcript is named and passed over. */
export async function recordingsIn(folder: string): Promise<Recording[]> {
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && EXTENSION.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name))
  const recordings: Recording[] = []
  for (const path of paths.sort()) {
    const name = relative(folder, path).replaceAll(sep, '/').replace(EXTENSION, '')
    try {
      const script = await scriptOf(await readTranscript(createReadStream(path), { name }))
      recordings.push({ name, script, needs: needsOf(script) })
    } catch (error) {
      if (!hasCode(error, 'bad-input')) throw error
      console.error(`Passed over ${error.message}`)
    }
  }
  return recordings
}
