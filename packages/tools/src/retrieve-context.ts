import { z } from 'zod'
import {
  type Abortable,
  definePlugin,
  defineTool,
  FoldbackError,
  type Hooks,
  type Lookup,
  RETRIEVE_TOOL,
  type Session,
  type Tool,
  unlessFailed,
} from '#core'
import { lineRangeOf } from './lines.js'
import { Outline } from './outline.js'
import { type Budget, HITS_PER_PAGE, type Page, pageOfHits, pageOfPassages, textBlock } from './page.js'
import { positionOf } from './parts.js'
import { compilePattern } from './pattern.js'
import { readPassages } from './read.js'
import { search } from './search.js'

const MAX_CONTEXT = 20
const MAX_REF = 512
/** A page may take this share of a request at most, so that several fit beside the conversation. */
const SHARE_OF_BUDGET = 1 / 8
/** For the result's framing and its last line, which says how to read on. */
const FOOTER_TOKENS = 48
/** After the engine's pass. */
const HOOK_ORDER = 200

export const retrieveInputSchema = z.strictObject({
  ref: z.string().max(MAX_REF).optional().describe('From a placeholder or checkpoint, or a tool call id'),
  lines: z.string().optional().describe('Such as "40-80"'),
  pattern: z.string().optional().describe('Text or regex; ignores case'),
  context: z.int().min(0).max(MAX_CONTEXT).optional().describe('Lines around a match'),
  cursor: z.string().optional().describe('From the last page'),
})

export type RetrieveInput = z.infer<typeof retrieveInputSchema>

/** Models in strict mode must fill in every parameter, and write null or "" for those that they do not use. */
export function withoutBlanks(input: unknown): unknown {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return input
  return Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null && value !== ''))
}

export interface RetrieveOptions extends Abortable, Budget {
  /** Also searches what is still on the surface. */
  readonly all?: boolean | undefined
}

/** One page of originals or of matches, as `retrieve_context` gives it. */
export async function retrieve(session: Session, input: RetrieveInput, options: RetrieveOptions): Promise<Page> {
  const dimensions = {
    'gen_ai.operation.name': 'retrieval',
    'foldback.retrieval.by': input.pattern ? 'pattern' : 'ref',
  }
  const page = await session.observer.trace(
    { name: 'retrieval', duration: 'foldback.retrieval.duration', dimensions },
    () => pageFor(session, input, { ...options, tokens: options.tokens - FOOTER_TOKENS }),
  )
  const footer = page.next ? `[More: repeat this call with cursor "${page.next}"]` : '[End]'
  return { ...page, blocks: [...page.blocks, textBlock(footer)] }
}

async function pageFor(session: Session, input: RetrieveInput, options: RetrieveOptions): Promise<Page> {
  const { pattern, context } = input
  const { all, signal } = options
  const ref = input.ref?.trim().replace(/^ref[ :]+/, '')
  const from = input.cursor === undefined ? undefined : positionOf(input.cursor)
  const lines = input.lines === undefined ? undefined : lineRangeOf(input.lines)
  if (pattern === undefined) {
    if (ref !== undefined) return pageOfPassages(readPassages(session.log, ref, { lines, from, signal }), options)
    throw new FoldbackError('bad-input', 'give a ref to read or a pattern to search for, also beside a cursor')
  }
  if (lines) throw new FoldbackError('bad-input', 'give lines or a pattern, not both')
  const { find, fault } = await compilePattern(pattern, 'either', { signal })
  const hits = await search(session, find, { ref, all, context, from, limit: HITS_PER_PAGE + 1, signal })
  if (hits.length > 0) return pageOfHits(hits, session.log, options)
  const where = ref ?? (all ? 'this conversation' : 'what has left your context')
  return { noMatch: true, blocks: [textBlock(`No match in ${where}.${fault ? ` Searched as text: ${fault}.` : ''}`)] }
}

/** The size of a page. It is less where that would be over an eighth of what a request may hold. */
const PAGE_TOKENS = 4000

export function retrieveTool(lookup: Pick<Lookup, 'get'>, { maxTokens = PAGE_TOKENS, all = false } = {}): Tool {
  return defineTool({
    name: RETRIEVE_TOOL,
    description:
      'Reads back, exactly, what was offloaded or summarized out of this conversation. ' +
      'Give a ref to read it, a pattern to search all of it, or both.',
    input: z.preprocess(withoutBlanks, retrieveInputSchema),
    async run(input, session, { signal }) {
      const [meter, { state }] = [lookup.get('tokenMeter'), session]
      const tokens = Math.min(maxTokens, Math.floor(meter.limits(state.header).budget * SHARE_OF_BUDGET))
      return retrieve(session, input, { counter: meter.counter(state), tokens, all, signal })
    },
  })
}

/** Outlines the log a pass at a time, so that no retrieval has to read all of it. The step does not depend on that. */
function outlineAfterPass({ session, signal }: Hooks['agent/pre-step']): Promise<unknown> | undefined {
  const { editedAt, answeredAt } = session.state
  return editedAt > answeredAt ? unlessFailed(Outline.of(session.log).catchUp({ signal })) : undefined
}

/** Offers the model `retrieve_context`, with which it reads back and searches what has left the surface. */
export const RetrieveContext = definePlugin({
  name: 'RetrieveContext',
  needs: ['tokenMeter'],
  options: z.strictObject({ maxTokens: z.int().min(200).default(PAGE_TOKENS) }),
  start(scope, { maxTokens }) {
    scope.add('tool', retrieveTool(scope, { maxTokens }))
    scope.on('agent/pre-step', outlineAfterPass, { order: HOOK_ORDER })
  },
})
