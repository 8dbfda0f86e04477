// Messages in the JSON form that OpenTelemetry's GenAI conventions give them. Only `captureContent` leads here.

import type { Attributes } from '@opentelemetry/api'
import { parseJson } from '../base/json.js'
import type { Conversation } from '../model/header.js'
import { type AssistantMessage, type Block, type Message, textOf } from '../model/message.js'

/** Pictures and files are named and not copied, since one of them can exceed what a backend takes of a span. */
function partOf(block: Block): object {
  switch (block.type) {
    case 'text':
    case 'reasoning':
      return { type: block.type, content: block.text }
    case 'tool-call':
      return {
        type: 'tool_call',
        id: block.id,
        name: block.name,
        arguments: parseJson(block.arguments) ?? block.arguments,
      }
    case 'media':
      return { type: 'media', mime_type: block.mediaType }
    default:
      return { type: block.type }
  }
}

function withParts(message: Message): object {
  const parts =
    message.role === 'tool'
      ? [{ type: 'tool_call_response', id: message.callId, response: textOf(message) }]
      : message.blocks.map(partOf)
  return { role: message.role, parts }
}

export function inputContent({ header: { system }, messages }: Conversation): Attributes {
  const instructions = typeof system === 'string' ? [{ type: 'text', content: system }] : system?.map(partOf)
  return {
    'gen_ai.system_instructions': instructions && JSON.stringify(instructions),
    'gen_ai.input.messages': JSON.stringify(messages.map(withParts)),
  }
}

export function outputContent(reply: AssistantMessage, finishReason: string | undefined): Attributes {
  return { 'gen_ai.output.messages': JSON.stringify([{ ...withParts(reply), finish_reason: finishReason ?? 'stop' }]) }
}
