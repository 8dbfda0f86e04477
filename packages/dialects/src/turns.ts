import { wordsOf } from './error-text.js'
/** What a model's server demands of a history, beyond the rules of the format that it speaks. */
export interface TurnRules {
  /** The user and the assistant take turns, tool steps not counted, and no user message follows a tool's result. */
  readonly alternates?: boolean
  /** A system message inside the history follows a user's turn, and only a reply may follow it. */
  readonly systemEndsTurn?: boolean
  /** Every reply has a `reasoning_content`. */
  readonly needsReasoning?: boolean
  /** What a call id that we make up must look like. */
  readonly callId?: RegExp
}

/** Every row that matches the model's or the provider's name counts. */
const ROWS: readonly (readonly [RegExp, TurnRules])[] = [
  [/mistral|(?:mix|dev|code|magi|mini|pix|vox)s?tral/i, { alternates: true, callId: /^[a-zA-Z0-9]{9}$/ }],
  [/gemma|llama-?2|sonar|perplexity/i, { alternates: true }],
  [/deepseek|kimi|moonshot/i, { needsReasoning: true }],
  [/claude|anthropic/i, { systemEndsTurn: true }],
]

/** How chat templates and Mistral's own server refuse an order of roles. */
const ORDER_REFUSALS = [
  /\broles? (?:must|should) (?:be )?alternat|should alternate with/i,
  /unexpected role \W*\w+\W* after role|invalid_request_message_order/i,
  /does not support successive user or assistant messages/i,
]

/** `alternates` is what a refusal has taught, or the caller has said, where the names tell nothing. */
export function turnRulesOf(header: { model?: string; provider?: string; alternates?: boolean }): TurnRules {
  const { model = '', provider = '', alternates } = header
  const rows = ROWS.filter(([name]) => name.test(`${model} ${provider}`)).map(([, rules]) => rules)
  return Object.assign({}, ...rows, alternates !== undefined && { alternates })
}

/** Whether an error says that the roles of a request did not alternate. */
export function refusesOrder(error: unknown): boolean {
  const words = wordsOf(error)
  return ORDER_REFUSALS.some((wording) => wording.test(words))
}
