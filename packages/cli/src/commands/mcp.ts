import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import type { Command } from 'commander'
import { type DbFlags, dbFlag, wholeNumber } from '../flags.js'

interface Flags extends DbFlags {
  transcripts?: string[]
  project: string
  maxTokens: number
}

function harnessFolders(): string[] {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME } = process.env
  return [
    join(CLAUDE_CONFIG_DIR || join(homedir(), '.claude'), 'projects'),
    ...['sessions', 'archived_sessions'].map((folder) => join(CODEX_HOME || join(homedir(), '.codex'), folder)),
  ]
}

export function addMcp(program: Command): void {
  program
    .command('mcp')
    .summary('serve stale_context and retrieve_context over MCP')
    .description(
      'Serves two read-only tools on stdio, over the transcripts of Claude Code and Codex and what "foldback archive" ' +
        'has stored. It cannot remove context that another program owns.',
    )
    .option(
      '--transcripts <folder>',
      "a folder that may be read; repeatable (default: Claude Code's and Codex's own)",
      (folder: string, folders: string[] = []) => [...folders, resolve(folder)],
    )
    .option('--project <folder>', 'whose most recent transcript is the default', '.')
    .option('--max-tokens <tokens>', 'the size of a page of retrieve_context', wholeNumber(200), 4000)
    .addOption(dbFlag())
    .action(async ({ transcripts = harnessFolders(), project, maxTokens, ...flags }: Flags) => {
      // The SDK takes longer to load than most commands take to run.
      const { serve } = await import('../mcp/server.js')
      await serve({
        folders: transcripts,
        project: resolve(project),
        maxTokens,
        ...flags,
        version: program.version() ?? '',
      })
    })
}
