import { digest, emptyState, type Header, hasCode, type Llm, type Summarizer, type TokenMeter } from '#core'
import type { Options } from '../deciding/options.js'
import { policyFor, summaryAim } from '../deciding/policy.js'
import { buildInstruction, DEFAULT_PROMPTS } from './instruction.js'
import { summarizeMessages } from './summarize-messages.js'

/** The window of the model that summarizes. If it is another model, and unknown, the conversation's has to serve. */
function windowOf(meter: TokenMeter, conversation: Header, own: Header = {}): number {
  const sameModel = (own.model ?? conversation.model) === conversation.model
  try {
    return meter.limits(sameModel && !own.window ? conversation : own).window
  } catch (error) {
    if (!hasCode(error, 'unknown-model')) throw error
    return meter.limits(conversation).window
  }
}

export interface ModelSummarizer extends Summarizer {
  modelFor(header: Header): string | undefined
  /** The same summarizer, on a wrapping of its `Llm`. */
  with(wrap: (llm: Llm) => Llm): Summarizer
}

export function isModelSummarizer(summarizer: Summarizer): summarizer is ModelSummarizer {
  return 'modelFor' in summarizer
}

export function modelSummarizer(llm: Llm, meter: TokenMeter, options: Options): ModelSummarizer {
  const { prompts } = options
  /** Hidden reasoning counts against the cap, so a model with a larger window than the agent's gets its own, larger cap. */
  const capOf = (header: Header, maxTokens: number): number => {
    const window = windowOf(meter, header, llm.header)
    const own = policyFor(options, { ...header, ...llm.header }, { window, budget: window })
    return window > meter.limits(header).window ? Math.max(maxTokens, own.maxSummary) : maxTokens
  }
  return {
    name: 'model',
    modelFor: ({ model }) => llm.header?.model ?? model,
    with: (wrap) => modelSummarizer(wrap(llm), meter, options),
    recipe: ({ model }) => digest([llm.header?.model ?? model, { ...DEFAULT_PROMPTS, ...prompts }]),
    capacity(header, maxTokens) {
      const counter = meter.counter({ ...emptyState, header })
      const instruction = counter.text(buildInstruction({ prompts, prior: '.', index: '.', aimTokens: maxTokens }))
      return windowOf(meter, header, llm.header) - counter.header(header) - instruction - capOf(header, maxTokens)
    },
    summarize({ header, nodes, isPrefix, maxTokens, counter: _, ...rest }) {
      const parameters = { ...header, maxSummaryTokens: capOf(header, maxTokens) }
      const messages = nodes.map(({ message }) => message)
      const prefix = isPrefix ? nodes : undefined
      return summarizeMessages(llm, messages, {
        ...rest,
        prefix,
        prompts,
        parameters,
        aimTokens: summaryAim(maxTokens),
      })
    },
  }
}
