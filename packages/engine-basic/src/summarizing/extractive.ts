import {
  type EffectReader,
  type Message,
  type Node,
  type Summarizer,
  type SummaryRequest,
  stepsOf,
  textOf,
  toolCalls,
} from '#core'
import { effectReader } from '#effects'
import { summaryAim } from '../deciding/policy.js'
import { ledgerOf } from '../ledger/ledger.js'
import { writeLedger } from '../ledger/ledger-text.js'
import { newestFirst, type Section, writeSections } from '../ledger/sections.js'
import { endsOf, quoted, startOf } from '../shared/quoting.js'
import { SUMMARY } from '../shared/tuning.js'

const BANNER = '(Extractive summary: excerpts that code picked out. No model wrote it.)'
const WORKING = 'The assistant said since, while working'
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

/**
 * What the assistant said at the end of each turn, which is where it reports, and all that it has said since the user
 * last spoke, which is where the findings of the open work are. `goesOn` if that work began before these nodes.
 */
function words(nodes: readonly Node[]): { closing: string[]; lately: string[]; goesOn: boolean } {
  const messages = nodes.map(({ message }) => message)
  const speaks = (message: Message): boolean => message.role === 'assistant' && textOf(message).trim() !== ''
  const closes = (message: Message): boolean => speaks(message) && toolCalls(message).length === 0
  const start = messages.findLastIndex((message) => message.source === 'human' || closes(message))
  const lately = messages.slice(start + 1).filter(speaks)
  return { closing: messages.filter(closes).map(textOf), lately: lately.map(textOf), goesOn: start < 0 }
}

function lastCall(nodes: readonly Node[], length: number): Section {
  const exchange = stepsOf(nodes)
    .findLast(({ first }) => first.message.role === 'assistant')
    ?.exchanges.at(-1)
  if (!exchange) return newestFirst(LAST, [])
  const { call, result } = exchange
  const answer = result ? quoted(endsOf(textOf(result.message), length / 2)) : 'no result'
  return newestFirst(LAST, [`Its last call: ${call.name} ${startOf(call.arguments, length / 2)} -> ${answer}`])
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
  // The steps in front of a checkpoint were summarized for it, and are old however near they stand.
  const fresh = nodes.slice(nodes.findLastIndex(({ message }) => message.source === 'checkpoint') + 1)
  const { closing, lately, goesOn } = words(fresh)
  const working = goesOn ? excerpts(WORKING, lately) : lately.map((text) => startOf(text, length))
  // A ledger lists the user's messages that have gone, and the start of each reply, so a few of them are enough here.
  const few = (section: Section): Section =>
    index ? { ...section, lines: section.lines.slice(0, SUMMARY.besideLedger) } : section
  const sections = [
    earlier(prior, length),
    few(firstThenNewest(ASKED, excerpts(ASKED, asked))),
    few(newestFirst(REPORTED, [...new Set(excerpts(REPORTED, closing))])),
    newestFirst(WORKING, [...new Set(working)]),
    ...(focus?.trim() ? [mentions(focus.trim(), nodes, length)] : []),
    lastCall(fresh, length),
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
