import { type Command, Option } from 'commander'
import { type Context, FoldbackError, type Header, isEvent, type Session, updateHeader } from '#core'
import { asFields, type ProviderCodec, settingsOf } from '#formats'
import { compactionReport, previewJson, previewText } from '../compaction-report.js'
import { dbOf, scopeOf, withContext } from '../context.js'
import {
  type DbFlags,
  dbFlag,
  fromFlag,
  jsonFlag,
  type LabelFlags,
  labelFlag,
  modelFlag,
  toFlag,
  windowFlag,
} from '../flags.js'
import { headerOf, type Input, type InputFlags, readInput } from '../input.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { outputCodec } from '../output-format.js'
import { installSummarizer, type SummarizerFlags } from '../summarizer.js'
import { print, printJson, progress, report } from '../terminal.js'
import { type LimitFlags, limitsFrom } from '../window.js'

interface Flags extends DbFlags, LabelFlags, InputFlags, LimitFlags, SummarizerFlags {
  session?: string
  to?: string
  focus?: string
  force?: boolean
  preview?: boolean
  apply?: string
}

/** Checks the window first, so that a command that cannot work stores nothing. */
async function openSession(ctx: Context, input: Input | undefined, flags: Flags, warnings: string[]): Promise<Session> {
  const id = flags.session ?? 'transcript'
  const existing = input && !(await ctx.log.find(id, { signal })) ? undefined : await ctx.sessions.get(id, { signal })
  const recorded: Header = updateHeader(input ? headerOf(input) : {}, existing?.state.header ?? {})
  const limits = limitsFrom(ctx, recorded, flags, warnings)
  const session = await ctx.sessions.open(id, undefined, { labels: flags.label, signal })
  progress('Importing')
  if (input) await session.import(input, { signal })
  // The window is stored only if a flag chose it. A stored default would still apply after a change of model.
  await session.setHeader((flags.window ?? flags.model) === undefined ? {} : limits, { signal })
  return session
}

async function showPreview(ctx: Context, session: Session, { focus, json, session: id }: Flags): Promise<void> {
  const preview = await ctx.previews.create(session, { focus, signal })
  const counter = ctx.tokenMeter.counter(session.state)
  if (json) return printJson(preview ? previewJson(preview, counter) : null)
  if (!preview) return report('There is nothing to compact.')
  await print(previewText(preview, counter))
  if (id) report(`To commit it: foldback compact --session ${id} --apply ${preview.id}`)
}

/** A compaction that was asked for and did not happen is a failure, unless there was nothing to compact. */
async function force(ctx: Context, session: Session, { focus }: Flags): Promise<void> {
  const { outcome, code, reason } = await ctx.compaction.compactNow(session, { focus, signal })
  if (outcome === 'committed' || (outcome === 'skipped' && code !== 'busy' && code !== 'history-changed')) return
  throw new FoldbackError(outcome === 'failed' ? 'bad-summary' : 'compaction-busy', `nothing was compacted: ${reason}`)
}

/** A request body keeps its other fields, such as `temperature`. Its credentials come from the input, as no log has them. */
function withSettings(body: unknown, codec: ProviderCodec, header: Header, input: Input | undefined): unknown {
  const whole = header.native?.format === codec.name ? { ...settingsOf(header), ...asFields(body) } : body
  const [first] = input && 'entries' in input ? input.entries : []
  return (first?.kind === 'header' && codec.authorize?.(whole, first.header)) || whole
}

async function compact(whole: Context, input: Input | undefined, flags: Flags): Promise<void> {
  await installSummarizer(whole, flags)
  const ctx = scopeOf(whole, flags)
  const warnings = [...(input?.warnings ?? [])]
  const session = await openSession(ctx, input, flags, warnings)
  progress('Compacting')
  if (flags.preview) return showPreview(ctx, session, flags)

  const before = session.state
  if (flags.apply) await ctx.previews.apply(session, flags.apply, { signal })
  else if (flags.force || flags.focus) await force(ctx, session, flags)
  const codec = outputCodec(flags.to, session.state)
  const { body } = await session.prepare(codec, { signal })
  await printJson(withSettings(body, codec, session.state.header, input))

  const ends = []
  for await (const page of session.log.read({ from: before.head + 1, signal })) {
    ends.push(...page.filter((event) => isEvent(event, 'compaction/end')).map(({ data }) => data))
  }
  const { lines, json } = compactionReport({
    meter: ctx.tokenMeter,
    codec,
    before,
    after: session.state,
    ends,
    session: flags.session,
  })
  report(...(flags.json ? [JSON.stringify({ ...json, warnings })] : lines))
}

export function addCompact(program: Command): void {
  program
    .command('compact')
    .summary('compact a transcript or a session to fit a window, and print the request')
    .description(
      'Imports the file if one is given, compacts to fit the window, and prints the request. Without --session it stores nothing.',
    )
    .argument('[file]', 'a transcript, or - for stdin')
    .option('--session <id>', 'the session to store the transcript in, or to compact')
    .addOption(windowFlag())
    .addOption(modelFlag())
    .addOption(fromFlag())
    .addOption(toFlag())
    .option('--summarizer <which>', 'extractive, openai:MODEL or anthropic:MODEL', 'extractive')
    .option('--base-url <url>', "the address of the summarizer's API, as for a local server")
    .option('--force', 'compact even if the request is below the threshold')
    .option('--focus <text>', 'what the summary should dwell on (implies --force)')
    .option('--preview', 'show what would go, what would stay and the summary, and change nothing')
    .addOption(
      new Option('--apply <id>', 'commit exactly the summary of that preview').conflicts(['preview', 'force', 'focus']),
    )
    .addOption(labelFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (file: string | undefined, flags: Flags) => {
      if (flags.session === undefined && (file === undefined || flags.apply)) {
        throw new FoldbackError(
          'bad-options',
          flags.apply ? '--apply needs --session' : 'give a file, --session, or both',
        )
      }
      const input = file === undefined ? undefined : await readInput(file, flags)
      // The command ends with its request, so a draft for a later step would be paid for and never used.
      const engine = { draftAhead: false }
      if (!input && flags.session !== undefined)
        return withNamed(
          flags,
          flags.session,
          ({ tenant }, session, whole) => compact(whole, input, { ...flags, tenant, session }),
          { engine },
        )
      const db = flags.session === undefined ? 'memory' : dbOf(flags)
      await withContext({ db, engine }, (ctx) => compact(ctx, input, flags))
    })
}
