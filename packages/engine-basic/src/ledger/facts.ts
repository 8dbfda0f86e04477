// Single lines that hold an id, a path or a name which is likely to be used again.
import { type Counter, type Exchange, type OutcomeOf, type Step, textOf } from '#core'
import { commandOf } from '#effects'
import { chanceOf, type Features } from '../shared/chance.js'
import { readable, withinHorizon } from '../shared/horizon.js'
import { argumentText, namesIn } from '../shared/names.js'
import { masked, quoted, startOf } from '../shared/quoting.js'
import { isCheckpoint } from '../shared/steps.js'
import { FACTS } from '../shared/tuning.js'
import { FACT_WEIGHTS } from '../shared/weights.js'
import { type Fact, priorLedger } from './schema.js'

/** A text of a step, and how its names count. */
interface Mention {
  readonly how: 'used' | 'said' | 'shown'
  readonly text: string
  readonly source: string
}

/** Until it is chosen, a new fact has all its text in the place of a line. */
type Candidate = Omit<Fact, 'line'> & ({ line: string } | { text: string })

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
    { how: 'shown', text: output, source },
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

/** Every name in the steps, with what the ledgers among them knew. */
export function candidatesIn(steps: readonly Step[], outcomeOf: OutcomeOf): Candidate[] {
  const prior = priorLedger(steps.map(({ first }) => first))
  const known = new Map<string, Candidate>(prior.facts?.map((fact) => [fact.name, fact]))
  for (const step of withinHorizon(steps).filter(
    (step) => !isCheckpoint(step) && !prior.kept.includes(step.first.origin),
  )) {
    const { origin } = step.first
    for (const { how, text, source } of mentionsOf(step, outcomeOf)) {
      const names = new Set(namesIn(readable(text)))
      for (const name of names) {
        const fact = known.get(name) ?? {
          name,
          text,
          source,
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
        if (how === 'used') known.set(name, { ...fact, text, source })
      }
    }
  }
  return [...known.values()]
}

export function featuresOf(
  { name, used, said, shown, seenAt, usedAt, among }: Candidate,
  now: number,
): Features<Exclude<keyof typeof FACT_WEIGHTS, 'bias'>> {
  const age = (origin: number): number => Math.log1p(Math.max(0, now - origin) / FACTS.recentEvents)
  return {
    used: Math.log1p(used),
    usedLately: usedAt < 0 ? 0 : Math.exp(-age(usedAt) / 2),
    said: Math.log1p(said),
    shown: Math.log1p(shown),
    age: age(seenAt),
    among: Math.log(among),
    isFileName: /[a-z]\.[a-z]{1,5}$/i.test(name) ? 1 : 0,
    isNumber: /^[\d.-]+$|^[\da-f-]+$/.test(name) ? 1 : 0,
    length: Math.log(name.length),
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
  const { before, after, path } = FACTS.aroundChars
  const [head, tail] = [line.slice(0, position), line.slice(position + name.length)]
  const wordStart = /[^\s"'`,]*$/.exec(head.slice(-path))?.[0] ?? ''
  const left =
    head.length <= before
      ? head
      : wordStart.length > before
        ? wordStart
        : head.slice(-before).replace(/^[\w.-]*\s*/, '')
  const right = tail.length <= after ? tail : tail.slice(0, after).replace(/\s*[\w.-]*$/, '')
  return `${left === head ? '' : '…'}${left}${name}${right}${right === tail ? '' : '…'}`.toWellFormed()
}

/** The facts of these steps that are most likely to be used after the step at `now`, the likeliest first. */
export function factsOf(steps: readonly Step[], outcomeOf: OutcomeOf, now: number): Fact[] {
  return candidatesIn(steps, outcomeOf)
    .map((fact) => ({ fact, chance: chanceOf(featuresOf(fact, now), FACT_WEIGHTS) }))
    .filter(({ chance }) => chance >= FACTS.leastChance)
    .sort((a, b) => b.chance - a.chance)
    .slice(0, FACTS.maxEntries)
    .flatMap(({ fact }) => {
      if (!('text' in fact)) return fact
      const { text, ...rest } = fact
      const line = lineAround(fact.name, text)
      return line ? { ...rest, line } : []
    })
}

/** Writes the facts whose names `visible` lacks, under their sources, within `budget` tokens. */
export function writeFacts(facts: readonly Fact[], visible: string, budget: number, counter: Counter): string {
  const shown = new Set(namesIn(visible))
  const bySource = new Map<string, string[]>()
  let left = budget
  for (const { name, line, source } of facts) {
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
