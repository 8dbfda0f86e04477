import {
  assistantMessage,
  isTextBlock,
  type Lookup,
  type Message,
  type Node,
  offload,
  type PruneView,
  type RefineOptions,
  type Removal,
} from '#core'
import type { NodeWithCalls } from './selection.js'

const LABEL = '[A summary, not the original]'
const FOCUS =
  'This is one message, and the rest of the conversation stays. Say only what it holds that later work may need, ' +
  'with names, numbers, paths and errors exact.'

/** A summarizer takes whole steps, so a result comes with its own call, and a reply without any. */
function asStep({ node, calls }: NodeWithCalls): Node[] {
  const { message } = node
  if (message.role === 'tool' && calls.length > 0) return [{ ...node, message: assistantMessage(calls) }, node]
  if (message.role !== 'assistant') return [node]
  return [{ ...node, message: assistantMessage(message.blocks.filter(isTextBlock)) }]
}

/** A prune's `refine`, which swaps the `planned` truncation for a summary. It is never larger: the plan relies on that size. */
export function summaryRefiner(
  lookup: Lookup,
  { state, counter }: PruneView,
  subject: NodeWithCalls,
  removal: Removal,
  planned: Message,
): (options: RefineOptions) => Promise<Message> {
  const withGist = (gist: string): Message =>
    offload(subject.node, { ...removal, text: { head: 0, tail: 0 }, gist }) ?? planned
  return async (options) => {
    const summarizer = lookup.optional('summarizer')
    const maxTokens = counter.message(planned) - counter.message(withGist(LABEL))
    // A summarizer without a model only picks excerpts, which is no better than the truncation.
    if (!summarizer || (summarizer.free && !options.llm) || maxTokens <= 0) return planned
    const request = { header: state.header, nodes: asStep(subject), focus: FOCUS, maxTokens, counter, ...options }
    const text = (await summarizer.summarize(request)).text.trim()
    const summarized = withGist(`${LABEL}\n${text}`)
    return text && counter.message(summarized) <= counter.message(planned) ? summarized : planned
  }
}
