import type { Command } from 'commander'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, type LabelFlags, labelFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { print, printJson, safeLine } from '../terminal.js'

export function addLabel(program: Command): void {
  program
    .command('label')
    .summary("change a session's labels, and print them")
    .description('Changes the labels of a session and of those linked to it, and prints all that it then has.')
    .argument('<session>')
    .addOption(labelFlag('set this label'))
    .option('--remove <key>', 'remove this label; repeatable', (key: string, keys: string[] = []) => [...keys, key])
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((name: string, flags: DbFlags & JsonFlags & LabelFlags & { remove?: string[] }) =>
      withNamed(flags, name, async ({ sessions }, id) => {
        const changes = { ...Object.fromEntries(flags.remove?.map((key) => [key, null]) ?? []), ...flags.label }
        if (Object.keys(changes).length > 0) await sessions.label(id, changes, { signal })
        const { labels = {} } = (await sessions.info(id, { signal })) ?? {}
        if (flags.json) return printJson(labels)
        for (const label of Object.entries(labels)) await print(safeLine(label.join('=')))
      }),
    )
}
