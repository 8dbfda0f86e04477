import { statSync } from 'node:fs'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { type Context, FoldbackError } from '#core'
import { defaultKeepRules, type EngineOptions } from '#engine-basic'
import { dbOf, scopeOf, withContext } from '../context.js'
import {
  type DbFlags,
  dbFlag,
  fromFlag,
  jsonFlag,
  type LabelFlags,
  labelFlag,
  wholeNumber,
  windowFlag,
} from '../flags.js'
import { headerOf, type Input, type InputFlags, readInput } from '../input.js'
import { signal } from '../interrupt.js'
import { needsOf } from '../simulate/needs.js'
import { play, repeatable } from '../simulate/play.js'
import { requestsFile } from '../simulate/requests-file.js'
import { scoreJson, scoreText } from '../simulate/score-report.js'
import { scoreAll } from '../simulate/scorer.js'
import { scriptOf } from '../simulate/script.js'
import { SUMMARY_TOKENS } from '../simulate/stand-in.js'
import { uncompacted } from '../simulate/uncompacted.js'
import { print, printJson, progress } from '../terminal.js'
import { type LimitFlags, limitsFrom } from '../window.js'

type Size = { ratio: number } | { tokens: number }

interface Flags extends DbFlags, LabelFlags, InputFlags, LimitFlags {
  requests?: string
  session?: string
  threshold?: Size
  target?: Size
  tail?: Size
  ledger?: Size
  workingSet?: Size
  userWords?: Size
  summarizer: 'stand-in' | 'extractive'
  summaryTokens: number
  pruner: boolean
  drafts: boolean
}

const FOOTER = `
A size is a share of the window, such as 0.6, or a number of tokens, such as 20k.
Cost counts o200k tokens: 0.1 for the prefix shared with the last request, 1.25 for the rest, and summary calls.
An edit is missed if a line that it quotes from earlier in the transcript is not in the request before it.`

function size(text: string): Size {
  if (/^(?:0?\.\d+|1\.0+|[01])$/.test(text)) return { ratio: Number(text) }
  if (/^[\d,_]+k?$/i.test(text)) return { tokens: wholeNumber(0)(text) }
  throw new InvalidArgumentError('Give a share of the window, such as 0.6, or a number of tokens.')
}

function sizeOption(name: string, given: Size | undefined): EngineOptions {
  if (!given) return {}
  return 'ratio' in given ? { [`${name}Ratio`]: given.ratio } : { [`${name}Tokens`]: given.tokens }
}

function engineOptions(flags: Flags): EngineOptions {
  return {
    ...sizeOption('threshold', flags.threshold),
    ...sizeOption('target', flags.target),
    ...sizeOption('retain', flags.tail),
    ...sizeOption('ledger', flags.ledger),
    keep: defaultKeepRules({ userWords: flags.userWords, excerpts: flags.workingSet }),
    draftAhead: flags.drafts,
  }
}

function isSameFile(first: string, second: string): boolean {
  const [a, b] = [first, second].map((path) => statSync(path, { throwIfNoEntry: false }))
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev
}

async function simulate(ctx: Context, input: Input, flags: Flags): Promise<void> {
  const warnings = [...input.warnings]
  const { window = 0, model } = limitsFrom(ctx, headerOf(input), flags, warnings)
  const id = flags.session ?? 'simulation'
  const scope = scopeOf(ctx, flags)
  if (await scope.log.find(id, { signal })) {
    throw new FoldbackError('session-mismatch', `session "${id}" exists, and a simulation needs a new one`)
  }
  const script = await scriptOf(input)
  const needs = needsOf(script)
  const out = flags.requests === undefined ? undefined : await requestsFile(flags.requests)
  try {
    const score = await play(ctx, await scope.sessions.open(id, undefined, { labels: flags.label, signal }), script, {
      limits: { window, model },
      summaryTokens: flags.summarizer === 'extractive' ? null : flags.summaryTokens,
      needs,
      signal,
      onStep(request, cue, index) {
        progress(`Step ${index + 1} of ${script.cues.length}`)
        return out?.write(request, cue)
      },
    })
    const baseline = scoreAll(window, uncompacted(script), needs)
    if (!flags.json) return await print(scoreText(window, score, baseline))
    await printJson({ window, ...scoreJson(score), noCompaction: scoreJson(baseline), warnings })
  } finally {
    await out?.close()
  }
}

export function addSimulate(program: Command): void {
  program
    .command('simulate')
    .summary('play a transcript through the engine, and report cost and retention')
    .description(
      "Plays a transcript's text and calls step by step, ignoring its own compactions, and scores the requests. It calls no model, and without --session it stores nothing.",
    )
    .argument('<file>', 'a transcript, or - for stdin')
    .addOption(windowFlag())
    .option('--model <name>', "have the engine count in this model's tokens (default: o200k, as the score does)")
    .option('--requests <file>', 'write each request and its reply as a line of JSON, in openai-chat form')
    .option('--threshold <size>', 'the size of request at which a pass is due', size)
    .option('--target <size>', 'the size that a pass aims to get under', size)
    .option('--tail <size>', 'the recent history that stays', size)
    .option('--working-set <size>', 'the budget for the newest views of files', size)
    .option('--user-words <size>', "the budget for the user's own messages", size)
    .option('--ledger <size>', 'the budget for the ledger', size)
    .addOption(
      new Option('--summarizer <which>', "a stand-in that is priced as a model's summary, or the extractive one")
        .choices(['stand-in', 'extractive'])
        .default('stand-in'),
    )
    .option('--summary-tokens <tokens>', 'the length of the stand-in summary', wholeNumber(1), SUMMARY_TOKENS)
    .option('--no-pruner', 'leave long tool results whole')
    .option('--no-drafts', 'write no summary ahead of time')
    .option('--session <id>', 'store the run as a new session')
    .addOption(fromFlag())
    .addOption(labelFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .addHelpText('after', FOOTER)
    .action(async (file: string, flags: Flags) => {
      const input = await readInput(file, flags)
      if (flags.requests !== undefined && isSameFile(file, flags.requests)) {
        throw new FoldbackError('bad-options', '--requests names the transcript itself, which would be overwritten')
      }
      const options = {
        ...repeatable(engineOptions(flags)),
        ...(!flags.pruner && { pruner: false as const }),
        db: flags.session === undefined ? ('memory' as const) : dbOf(flags),
      }
      await withContext(options, (ctx) => simulate(ctx, input, flags))
    })
}
