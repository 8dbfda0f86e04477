import type { Command } from 'commander'
import { conversationOf } from '#core'
import { type DbFlags, dbFlag, jsonFlag, toFlag, wholeNumber } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { outputCodec } from '../output-format.js'
import { printJson, report } from '../terminal.js'

interface Flags extends DbFlags {
  at?: number
  originals?: boolean
  to?: string
}

export function addReplay(program: Command): void {
  program
    .command('replay')
    .summary("print the request that a session's log gives")
    .description('Prints the request as of an event. It reads the log alone: it calls no model, and writes nothing.')
    .argument('<session>')
    .option('--at <seq>', 'as of this event (default: the last)', wholeNumber(0))
    .option('--originals', 'print the history as if it had never been compacted')
    .addOption(toFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag().hideHelp())
    .action((name: string, { at, originals, to, ...flags }: Flags) =>
      withNamed(flags, name, async (ctx, id) => {
        const session = await ctx.sessions.get(id, { signal })
        const state = await session.stateAt(at, { signal })
        const codec = outputCodec(to, state)
        const conversation = originals
          ? { header: state.header, messages: await session.originals({ at, signal }) }
          : conversationOf(state)
        await printJson(originals ? codec.export(conversation) : codec.request(conversation))
        report(...codec.losses(conversation).map((loss) => `warning: ${loss}`))
      }),
    )
}
