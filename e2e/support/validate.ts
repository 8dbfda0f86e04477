import { anthropicRules } from './validate-anthropic.js'
import { chatRules } from './validate-openai-chat.js'
import { responsesRules } from './validate-openai-responses.js'

export const REQUEST_FORMATS = ['openai-chat', 'openai-responses', 'anthropic'] as const
export type RequestFormat = (typeof REQUEST_FORMATS)[number]

const RULES: Record<string, (body: unknown) => string[]> = {
  'openai-chat': chatRules,
  'openai-responses': responsesRules,
  anthropic: anthropicRules,
}

function loneSurrogates(value: unknown, path: string): string[] {
  if (typeof value === 'string') return value.isWellFormed() ? [] : [`${path}: holds a lone surrogate`]
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, item]) =>
    loneSurrogates([key, item][key.isWellFormed() ? 1 : 0], `${path}.${key}`),
  )
}

/**
 * Why a strict provider would refuse this request body; empty if it would not. The rules share no code with the
 * codecs. A body may lack a model and may end with the assistant, as one that the command prints does.
 */
export function violations(format: string, body: unknown): string[] {
  const rules = RULES[format]
  if (!rules) throw new Error(`no rules for the format "${format}"`)
  return [...rules(body), ...loneSurrogates(body, 'body')]
}
