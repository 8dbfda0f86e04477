// Single lines that hold an id, a path or a name which is likely to be used again.
import { type Exchange, type OutcomeOf, type Step, textOf } from '#core'
import { commandOf, runningHandle } from '#effects'
import { chanceOf, type Features } from '../shared/chance.js'
import { readable, withinHorizon } from '../shared/horizon.js'
import { argumentText, namesIn } from '../shared/names.js'
import { masked, quoted, startOf } from '../shared/quoting.js'
import { isCheckpoint } from '../shared/steps.js'
import { FACTS } from '../shared/tuning.js'
import { FACT_WEIGHTS } from '../shared/weights.js'
import { ERROR_WORD, runKeyOf } from './errors.js'
import type { LedgerView } from './ledger-text.js'
import { type Fact, priorLedger } from './schema.js'

/** A text of a step, and how its names count. */
interface Mention {
  readonly how: 'used' | 'said' | 'shown'
  readonly text: string
  readonly source: string
  /** Set for a command's output. */
  readonly run?: { readonly key: string; readonly failed: boolean } | undefined
}

/** Until it is chosen, a new fact has all its text in the place of a line. */
type Candidate = Omit<Fact, 'line'> & ({ line: string } | Pick<Mention, 'text' | 'run'>)

function mentionsIn(exchange: Exchange, outcomeOf: OutcomeOf): Mention[] {
  const { call, result } = exchange
  const outcome = outcomeOf(exchange)
  const paths = outcome.effects.flatMap((effect) => (effect.kind === 'run' ? [] : effect.path))
  const command = commandOf(exchange, outcome)
  const subject = startOf(
    command ?? paths[0]?.replace(/.*\//, '') ?? `${call.name} ${call.arguments}`,
    FACTS.sourceChars,
  )
  const source = command ? `From \`${subject}\`` : `From ${subject}`
  const written = argumentText(call)
  const carriesContent =
    written.length > FACTS.shortCallChars || outcome.effects.some(({ kind }) => kind === 'edit' || kind === 'write')
  const output = outcome.shown?.lines.join('\n') || (result ? textOf(result.message) : '')
  return [
    { how: 'used', text: paths.join('\n'), source: 'Files' },
    carriesContent
      ? { how: 'shown', text: written, source: paths.length > 0 ? source : `Calls of ${call.name}` }
      : {
          how: 'used',
          text: command ?? (paths.length > 0 ? '' : written),
          source: command ? 'Commands' : `Calls of ${call.name}`,
        },
    {
      how: 'shown',
      text: output,
      source,
      run: command ? { key: runKeyOf(command), failed: outcome.status === 'failed' } : undefined,
    },
  ]
}

function mentionsOf(step: Step, outcomeOf: OutcomeOf): Mention[] {
  const { message } = step.first
  const source = { model: 'The assistant wrote', human: 'The user wrote' }[String(message.source)]
  return [
    { how: source ? 'said' : 'shown', text: textOf(message), source: source ?? 'From the harness' },
    ...step.exchanges.flatMap((exchange) => mentionsIn(exchange, outcomeOf)),
  ]
}

/** The key of the command from whose output a fact comes, as far as that is known. */
function runOf(fact: Candidate): string | undefined {
  return 'text' in fact ? fact.run?.key : fact.errorOf
}

/** The output of each command's newest run that has ended. */
function lastOutputs(steps: readonly Step[], outcomeOf: OutcomeOf): Map<string, string> {
  const ended = steps
    .flatMap(({ exchanges }) => exchanges)
    .filter((exchange) => exchange.result && !runningHandle(exchange))
  return new Map(
    ended.flatMap((exchange) =>
      mentionsIn(exchange, outcomeOf).flatMap(({ run, text }) => (run ? [[run.key, text] as const] : [])),
    ),
  )
}

/** Every name in the steps, with what the ledgers among them knew. */
export function candidatesIn(steps: readonly Step[], outcomeOf: OutcomeOf): Candidate[] {
  const prior = priorLedger(steps.map(({ first }) => first))
  const known = new Map<string, Candidate>(prior.facts?.map((fact) => [fact.name, { ...fact }]))
  for (const step of withinHorizon(steps).filter(
    (step) => !isCheckpoint(step) && !prior.kept.includes(step.first.origin),
  )) {
    const { origin } = step.first
    for (const { how, text, source, run } of mentionsOf(step, outcomeOf)) {
      const names = new Set(namesIn(readable(text)))
      for (const name of names) {
        const fact = known.get(name) ?? {
          name,
          text,
          source,
          run,
          used: 0,
          said: 0,
          shown: 0,
          seenAt: -1,
          usedAt: -1,
          among: names.size,
        }
        fact[how]++
        fact.seenAt = origin
        fact.among = Math.min(fact.among, names.size)
        if (how === 'used') fact.usedAt = origin
        known.set(name, fact)
        // The call that used a name shows best how to use it again.
        // A command's newest output takes the place of its earlier one.
        if (how === 'used' || (run && run.key === runOf(fact))) known.set(name, { ...fact, text, source, run })
      }
    }
  }
  return [...known.values()]
}

export function featuresOf(
  { name, used, shown, seenAt, usedAt, among }: Candidate,
  now: number,
): Features<Exclude<keyof typeof FACT_WEIGHTS, 'bias'>> {
  const age = (origin: number): number => Math.log1p(Math.max(0, now - origin) / FACTS.recentEvents)
  return {
    used: Math.log1p(used),
    usedLately: usedAt < 0 ? 0 : Math.exp(-age(usedAt) / 2),
    shown: Math.log1p(shown),
    age: age(seenAt),
    among: Math.log(among),
    justSeen: Math.exp(-2 * age(seenAt)),
    hasDigit: /\d/.test(name) ? 1 : 0,
    isNumber: /^[\d.-]+$|^[\da-f-]+$/.test(name) ? 1 : 0,
  }
}

/** The whole words around a name on its line. Undefined if the name is part of a credential. */
function lineAround(name: string, text: string): string | undefined {
  const at = text.indexOf(name)
  const start = Math.max(text.lastIndexOf('\n', at) + 1, at - FACTS.searchChars)
  const line = masked(text.slice(start, at + FACTS.searchChars))
    .replace(/\n[\s\S]*/, '')
    .replace(/\s+/g, ' ')
    .trim()
  const position = line.indexOf(name)
  if (position < 0 || /^[\w+/=]{60,}$/.test(line)) return undefined
  const { before, after, path, wholeLine } = FACTS.aroundChars
  if (line.length <= wholeLine) return line.toWellFormed()
  const [head, tail] = [line.slice(0, position), line.slice(position + name.length)]
  const wordStart = /[^\s"'`,]*$/.exec(head.slice(-path))?.[0] ?? ''
  const left =
    head.length <= before
      ? head
      : wordStart.length > before
        ? wordStart
        : head.slice(-before).replace(/^(?:[^\s,]*[\s,]+|[\w.-]*)/, '')
  const right = tail.length <= after ? tail : tail.slice(0, after).replace(/[\s,]+[^\s,]*$|[\w.-]*$/, '')
  return `${left === head ? '' : '…'}${left}${name}${right}${right === tail ? '' : '…'}`.toWellFormed()
}

/**
 * The facts of these steps that are most likely to be used after the step at `now`, the likeliest first. An error is
 * left out once its command has run again without it, here or in the `later` steps.
 */
export function factsOf(steps: readonly Step[], later: readonly Step[], outcomeOf: OutcomeOf, now: number): Fact[] {
  const { kept } = priorLedger(steps.map(({ first }) => first))
  const outputs = lastOutputs(
    [...withinHorizon(steps).filter(({ first }) => !kept.includes(first.origin)), ...later],
    outcomeOf,
  )
  return candidatesIn(steps, outcomeOf)
    .map((fact) => ({ fact, chance: chanceOf(featuresOf(fact, now), FACT_WEIGHTS) }))
    .filter(({ chance }) => chance >= FACTS.leastChance)
    .sort((a, b) => b.chance - a.chance)
    .slice(0, FACTS.maxEntries)
    .flatMap(({ fact }): Fact | Fact[] => {
      if (!('text' in fact)) return fact
      const { text, run, errorOf: _earlier, ...rest } = fact
      const line = lineAround(fact.name, text)
      // A pipe hides the exit code, so the words count too.
      const at = text.indexOf(fact.name)
      const isError =
        run && (run.failed || ERROR_WORD.test(text.slice(Math.max(0, at - FACTS.searchChars), at + FACTS.searchChars)))
      return line ? { ...rest, line, ...(isError && { errorOf: run.key }) } : []
    })
    .filter(({ name, errorOf = '' }) => outputs.get(errorOf)?.includes(name) ?? true)
}

/** Writes the facts whose names are not `visible`, under their sources. Those of most worth for their size come first. */
export function writeFacts(
  facts: readonly Fact[],
  visible: string,
  now: number,
  { budget, counter, cwd }: LedgerView,
): string {
  const shown = new Set(namesIn(visible))
  const ranked = facts
    .filter(({ name }) => !shown.has(name))
    .map((fact) => {
      // A name that is part of the directory would be lost with it.
      const line = cwd && !cwd.includes(fact.name) ? fact.line.replaceAll(`${cwd}/`, '') : fact.line
      return { ...fact, line, worth: chanceOf(featuresOf(fact, now), FACT_WEIGHTS) / counter.text(` ${quoted(line)}`) }
    })
    .filter(({ worth }) => worth >= FACTS.leastWorth)
    .sort((a, b) => b.worth - a.worth)
  const bySource = new Map<string, string[]>()
  let left = budget
  for (const { name, line, source } of ranked) {
    if (shown.has(name)) continue
    const lines = bySource.get(source) ?? []
    const cost = counter.text(` ${quoted(line)}`) + (lines.length === 0 ? counter.text(`- ${source}:\n`) : 0)
    if (cost > left) continue
    left -= cost
    bySource.set(source, [...lines, quoted(line)])
    for (const other of namesIn(line)) shown.add(other)
  }
  return [...bySource].map(([source, lines]) => `- ${source}: ${lines.join(' ')}`).join('\n')
}
