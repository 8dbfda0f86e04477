import { basename } from 'node:path'

/** Sets archives apart from a database's other sessions, which the MCP server must not serve. */
export const ARCHIVE_PREFIX = 'archive:'

/** Claude Code names a transcript's file after its session. */
export function archiveIdOf(path: string): string {
  return ARCHIVE_PREFIX + basename(path).replace(/\.jsonl(?:\.zst)?$/, '')
}

export function isArchiveId(id: string): boolean {
  return id.startsWith(ARCHIVE_PREFIX)
}
