import { digest, emptyState, type Header, hasCode, type Llm, type Summarizer, type TokenMeter } from '#core'
import { buildInstruction, DEFAULT_PROMPTS, type Prompts } from './instruction.js'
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

export function modelSummarizer(llm: Llm, meter: TokenMeter, prompts: Prompts): Summarizer {
  return {
    name: 'model',
    recipe: ({ model }) => digest([llm.header?.model ?? model, { ...DEFAULT_PROMPTS, ...prompts }]),
    capacity(header, maxTokens) {
      const counter = meter.counter({ ...emptyState, header })
      const instruction = counter.text(buildInstruction({ prompts, prior: '.', index: '.', aimTokens: maxTokens }))
      return windowOf(meter, header, llm.header) - counter.header(header) - instruction - maxTokens
    },
    summarize: ({ header, nodes, maxTokens, counter: _, ...rest }) =>
      summarizeMessages(
        llm,
        nodes.map(({ message }) => message),
        { ...rest, prompts, parameters: { ...header, maxSummaryTokens: maxTokens } },
      ),
  }
}
