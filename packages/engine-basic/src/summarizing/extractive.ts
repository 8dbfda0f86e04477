import { type EffectReader, type Node, type Summarizer, type SummaryRequest, stepsOf, textOf, toolCalls } from '#core'
import { effectReader } from '#effects'
import { summaryAim } from '../deciding/policy.js'
import { ledgerOf } from '../ledger/ledger.js'
import { writeLedger } from '../ledger/ledger-text.js'
import { newestFirst, type Section, writeSections } from '../ledger/sections.js'
import { quoted, startOf } from '../shared/quoting.js'
import { SUMMARY } from '../shared/tuning.js'

const BANNER = '(Extractive summary: excerpts that code picked out. No model wrote it.)'
const [EARLIER, ASKED, REPORTED, LAST] = ['Earlier summary', 'Asked', 'The assistant reported', 'Last state']

/** The lines under one title of the summaries that this summarizer wrote. */
function linesUnder(title: string, summaries: string): string[] {
  return summaries
    .split(/\n(?!- )/)
    .filter((section) => section.startsWith(title))
    .flatMap((section) => section.split('\n- ').slice(1))
}

/** What is carried over of another summarizer's text. Its first lines come first, since they state the goal. */
function earlier(prior: string, length: number): Section {
  const lines = prior.startsWith(BANNER) ? linesUnder(EARLIER, prior) : prior.split('\n').filter((line) => line.trim())
  return { title: EARLIER, lines: lines.map((line, position) => ({ text: startOf(line, length), position })) }
}

/** The first request is the task, so it outranks even the newest. */
function firstThenNewest(title: string, texts: readonly string[]): Section {
  const { lines } = newestFirst(title, [...new Set(texts)].filter(Boolean))
  return { title, lines: [...lines.slice(-1), ...lines.slice(0, -1)] }
}

/** What the assistant said at the end of a turn, which is where it reports; failing that, all that it said. */
function reports(nodes: readonly Node[]): string[] {
  const said = nodes
    .map(({ message }) => message)
    .filter((message) => message.role === 'assistant' && textOf(message).trim())
  const closing = said.filter((message) => toolCalls(message).length === 0)
  return (closing.length > 0 ? closing : said).map(textOf)
}

function lastState(nodes: readonly Node[], length: number): Section {
  const steps = stepsOf(nodes).filter(({ first }) => first.message.role === 'assistant')
  const words = steps.map(({ first }) => textOf(first.message)).findLast((text) => text.trim())
  const exchange = steps.at(-1)?.exchanges.at(-1)
  const result = exchange?.result ? quoted(startOf(textOf(exchange.result.message), length / 2)) : 'no result'
  const lines = [
    ...(words ? [`The assistant last said: ${startOf(words, length)}`] : []),
    ...(exchange
      ? [`Its last call: ${exchange.call.name} ${startOf(exchange.call.arguments, length / 2)} -> ${result}`]
      : []),
  ]
  return { title: LAST, lines: lines.map((text, position) => ({ text, position })) }
}

function summarize(
  { nodes, header, prior = '', index, focus, maxTokens, counter }: SummaryRequest,
  read: EffectReader,
): string {
  const budget = summaryAim(maxTokens) - counter.text(`${BANNER}\n`)
  const length = Math.min(SUMMARY.excerptChars.most, Math.max(SUMMARY.excerptChars.least, Math.floor(budget / 2)))
  const own = prior.startsWith(BANNER) ? prior : ''
  const asked = nodes.filter(({ message }) => message.source === 'human').map(({ message }) => textOf(message))
  const excerpts = (title: string, texts: readonly string[]): string[] => [
    ...linesUnder(title, own),
    ...texts.map((text) => startOf(text, length)),
  ]
  const sections = [
    earlier(prior, length),
    firstThenNewest(ASKED, excerpts(ASKED, asked)),
    newestFirst(REPORTED, [...new Set(excerpts(REPORTED, reports(nodes)))]),
    ...(focus?.trim() ? [mentions(focus.trim(), nodes, length)] : []),
    lastState(nodes, length),
  ]
  // Files and failures are listed here only if no ledger will stand beside the summary.
  const { cwd } = header
  const facts = index
    ? ''
    : writeLedger(
        ledgerOf(stepsOf(nodes), [], (exchange) => read(exchange, cwd)),
        { budget: budget / 2, counter, cwd },
      )
  return [BANNER, writeSections(sections, budget - counter.text(facts), counter), facts].filter(Boolean).join('\n')
}

/** The lines of the conversation that hold the most words of the focus. */
function mentions(focus: string, nodes: readonly Node[], length: number): Section {
  const words = focus.toLowerCase().split(/\s+/)
  const lines = [...new Set(nodes.flatMap(({ message }) => textOf(message).split('\n')))]
    .map((line, position) => ({
      line,
      position,
      hits: words.filter((word) => line.toLowerCase().includes(word)).length,
    }))
    .filter(({ hits }) => hits > 0)
    .sort((a, b) => b.hits - a.hits || b.position - a.position)
  return {
    title: `On "${startOf(focus, SUMMARY.excerptChars.focus)}"`,
    lines: lines.map(({ line, position }) => ({ text: quoted(startOf(line, length)), position })),
  }
}

/** Summarizes with no model: what was asked, done, touched and failed, and the last state. The same input gives the same text. */
export function extractiveSummarizer(read: EffectReader = effectReader()): Summarizer {
  return { name: 'extractive', free: true, summarize: async (request) => ({ text: summarize(request, read) }) }
}
