import { parseJson } from '#core'
import type { OpenAiChatBody } from '#formats'

export type ChatMessage = OpenAiChatBody['messages'][number]

export function contentOf({ content }: ChatMessage): string[] {
  return typeof content === 'string' ? [content] : (content ?? []).flatMap((part) => ('text' in part ? part.text : []))
}

export function callsOf(message: ChatMessage): { name: string; arguments: string }[] {
  return message.role === 'assistant' ? (message.tool_calls ?? []).map((call) => call.function) : []
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : []
}

/** The strings in a call's arguments, without JSON's escapes. */
export function argumentTexts(written: string): string[] {
  return stringsIn(parseJson(written) ?? written)
}
