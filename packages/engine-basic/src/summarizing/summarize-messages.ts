import {
  type Abortable,
  type AssistantMessage,
  abortable,
  conversationOf,
  dryRun,
  emptyState,
  FoldbackError,
  type Header,
  type Llm,
  type LlmRequest,
  type Message,
  messageEvent,
  textOf,
  toolCalls,
  type Usage,
  userMessage,
} from '#core'
import { summaryAim } from '../deciding/policy.js'
import { SUMMARY } from '../shared/tuning.js'
import { type InstructionParts, instructionAfter } from './instruction.js'

/** Takes the summary's own cap out of a model's parameters, so that it never reaches a provider as an unknown one. */
export function separateSummaryCap<Parameters extends { maxSummaryTokens?: number | undefined }>(
  given: Parameters,
): { maxSummaryTokens: number; parameters: Omit<Parameters, 'maxSummaryTokens'> } {
  const { maxSummaryTokens = SUMMARY.standaloneCap, ...parameters } = given
  if (!Number.isInteger(maxSummaryTokens) || maxSummaryTokens <= 0) {
    throw new FoldbackError('bad-options', `maxSummaryTokens must be a whole number above 0, not ${maxSummaryTokens}`)
  }
  return { maxSummaryTokens, parameters }
}

export interface SummarizeOptions extends InstructionParts, Abortable, Pick<LlmRequest, 'prefix'> {
  /** The conversation's own model, system prompt and tools, so that the request hits the provider's cache. */
  readonly parameters?: Header & { maxSummaryTokens?: number | undefined }
}

const BAD_STOPS: Partial<Record<NonNullable<AssistantMessage['stop']>, string>> = {
  length: 'was cut off at its token cap',
  window: 'was cut off at the end of the window',
  refusal: 'was a refusal',
  aborted: 'was aborted',
  error: 'ended in an error',
}

const THINKING = '(?:think|thinking|thought|reasoning)'
/** A server that does not parse a model's reasoning leaves it in the text. Its template may have held the opening tag. */
const INLINE_REASONING = [
  new RegExp(`^\\s*(?:<(${THINKING})>[\\s\\S]*?(?:</\\1>|$)\\s*)+`, 'i'),
  new RegExp(`^(?:(?!<${THINKING}>)[\\s\\S])*?(?<![\`"'])</${THINKING}>(?![\`"'])`, 'i'),
  /^\s*\[THINK\][\s\S]*?(?:\[\/THINK\]|$)/,
]

function answerOf(reply: AssistantMessage): string {
  return INLINE_REASONING.reduce((text, pattern) => text.replace(pattern, ''), textOf(reply)).trim()
}

function defectOf(reply: AssistantMessage): string | undefined {
  const stop = reply.stop && BAD_STOPS[reply.stop]
  if (stop) return stop
  if (toolCalls(reply).length > 0) return 'was a tool call'
  if (answerOf(reply)) return undefined
  return textOf(reply).trim() || reply.blocks.some(({ type }) => type === 'reasoning')
    ? 'held only reasoning'
    : 'was empty'
}

/** Has a model summarize messages. It needs no session, and fails with `bad-summary` rather than return a flawed one. */
export async function summarizeMessages(
  llm: Llm,
  messages: readonly Message[],
  { parameters: given = {}, signal, prefix, ...parts }: SummarizeOptions = {},
): Promise<{ text: string; model?: string | undefined; usage?: Usage | undefined }> {
  const { maxSummaryTokens, parameters: header } = separateSummaryCap(given)
  const instruction = userMessage(
    instructionAfter(messages, { aimTokens: summaryAim(maxSummaryTokens), ...parts }),
    'engine',
  )
  // Folding pairs the results and closes open calls, just as for the conversation's own requests.
  const paired = conversationOf(
    dryRun(
      { ...emptyState, header: { tools: header.tools } },
      messages.map((message) => messageEvent(message)),
    ),
  ).messages
  const request = {
    header,
    messages: [...paired, instruction],
    maxOutputTokens: maxSummaryTokens,
    ...(prefix && { prefix }),
  }
  const reply = await abortable(llm.complete(request, { signal }), signal)
  const defect = defectOf(reply)
  if (defect) throw new FoldbackError('bad-summary', `the model's summary ${defect}`)
  return { text: answerOf(reply), model: reply.model ?? llm.header?.model ?? header.model, usage: reply.usage }
}
