// What the agent is at, told from the words of its newest steps.
import { type OutcomeOf, type Step, textOf, toolCalls } from '#core'
import { argumentText } from '../shared/names.js'
import { isHuman } from '../shared/steps.js'
import { EXCERPTS } from '../shared/tuning.js'

/** Ranges of letters, since a Unicode property makes this several times slower. */
const WORD = /[A-Za-z_\u00c0-\u1fff\u3040-\ud7ff][\w\u00c0-\u1fff\u3040-\ud7ff]{3,}/g

/** Each word has a weight up to 1, which falls with the age of the newest text that holds it. */
function weighted(texts: readonly string[]): Map<string, number> {
  const words = new Map<string, number>()
  for (const [index, text] of texts.entries())
    for (const word of text.slice(0, EXCERPTS.topicChars).match(WORD) ?? []) words.set(word, (index + 1) / texts.length)
  return words
}

/** A word counts once for being said, once for standing in a call, and once for being in output, such as an error. */
function topicOf(steps: readonly Step[], outcomeOf: OutcomeOf, focus: string): Map<string, number> {
  const replies = steps.map(({ first }) => first.message).filter(({ role }) => role === 'assistant')
  const asked = steps.findLast(isHuman)?.first.message
  const said = [
    ...replies.map(textOf).filter(Boolean).slice(-EXCERPTS.topicSteps),
    `${focus} ${asked ? textOf(asked) : ''}`,
  ]
  const called = replies.slice(-EXCERPTS.topicSteps).map((reply) => toolCalls(reply).map(argumentText).join('\n'))
  const printed = steps
    .slice(-EXCERPTS.topicOutputs)
    .flatMap(({ exchanges }) => exchanges)
    .filter((exchange) => outcomeOf(exchange).effects.every(({ kind }) => kind !== 'read'))
    .flatMap(({ result }) => (result ? textOf(result.message) : []))
  const topic = new Map<string, number>()
  for (const [word, weight] of [said, called, printed].flatMap((texts) => [...weighted(texts)]))
    topic.set(word, (topic.get(word) ?? 0) + weight)
  return topic
}

/** How much each text has to do with what the agent is at. A word counts for less, the more of the texts hold it. */
export function closenessOf(
  texts: readonly string[],
  steps: readonly Step[],
  outcomeOf: OutcomeOf,
  focus = '',
): number[] {
  const topic = topicOf(steps, outcomeOf, focus)
  const shared = texts.map((text) => [...new Set(text.match(WORD)?.filter((word) => topic.has(word)))])
  const frequency = new Map<string, number>()
  for (const word of shared.flat()) frequency.set(word, (frequency.get(word) ?? 0) + 1)
  return shared.map((words) =>
    words.reduce((sum, word) => sum + (topic.get(word) ?? 0) / (frequency.get(word) ?? 1), 0),
  )
}
