// Claude Code writes a large result to SESSION/tool-results, and keeps only a preview of it in the transcript.
import { join, win32 } from 'node:path'
import type { TranscriptEntry } from '#core'
import type { Tally } from '../tally.js'
import type { Nearby } from './harness.js'

/** Each matches what stands for the result. Its group is the path of the file. */
const PREVIEWS: readonly RegExp[] = [
  /^<persisted-output>\n.{0,200}?Full output saved to: (.+)\n[\s\S]*<\/persisted-output>/,
  /^Error: result \(.{0,200}?\) exceeds maximum allowed tokens\. Output has been saved to (.+?)\.?\n[\s\S]*/,
]

/** A session's folder has the name of its file, and holds the files of its subagents. */
function resultsFolder(path: string): string {
  const session = /^(.*)[\\/]subagents[\\/](?:.*[\\/])?agent-[^\\/]*$/.exec(path)?.[1]
  return join(session ?? path.replace(/\.jsonl(?:\.\w+)?$/, ''), 'tool-results')
}

/** Puts each whole result in the place of its preview. Of the path that a preview names, only the last part is used. */
export async function restoreResults(
  entries: readonly TranscriptEntry[],
  nearby: Nearby | undefined,
  tally: Tally,
): Promise<void> {
  const results = entries.flatMap((it) =>
    it.kind === 'message' && it.message.role === 'tool' ? it.message.blocks : [],
  )
  for (const block of results.filter((it) => it.type === 'text')) {
    const [preview, named] = PREVIEWS.map((pattern) => pattern.exec(block.text)).find(Boolean) ?? []
    if (!preview || !named) continue
    const whole = await nearby?.text(join(resultsFolder(nearby.path), win32.basename(named)))
    if (whole) block.text = whole + block.text.slice(preview.length)
    else
      tally.add("large results read as their preview, since they were not found in the session's tool-results folder")
  }
}
