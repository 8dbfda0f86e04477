import type { Command } from 'commander'
import { plural } from '#core'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { figure, printJson, report } from '../terminal.js'

export function addUndo(program: Command): void {
  program
    .command('undo')
    .summary("take back a session's last compaction")
    .description('Restores the surface from before the last compaction, and keeps the messages that came after it.')
    .argument('<session>')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((name: string, { json, ...flags }: DbFlags & JsonFlags) =>
      withNamed(flags, name, async (ctx, id) => {
        const session = await ctx.sessions.get(id, { signal })
        const size = () => ({ tokens: ctx.tokenMeter.measure(session.state), messages: session.state.nodes.length })
        const before = size()
        await session.undo({ signal })
        const after = size()
        if (json) return printJson({ session: id, before, after })
        report(
          `Undone: from ${figure(before.tokens)} to ${plural(after.tokens, 'token')}, in ${plural(after.messages, 'message')}.`,
        )
      }),
    )
}
