// A codec for an in-house model server, whose history is a list of turns. Pass it to `session.step` or `compactMessages`.
import { assistantMessage, type Message, textOf, toolCalls, toolResult, userMessage } from 'foldback'
import { defineCodec } from 'foldback/kit'
import { z } from 'zod'

const callSchema = z.object({ id: z.string(), name: z.string(), arguments: z.string() })
const modelTurn = z.object({ by: z.literal('model'), text: z.string(), calls: z.array(callSchema) })
const turnSchema = z.discriminatedUnion('by', [
  modelTurn,
  z.object({ by: z.literal('user'), text: z.string() }),
  z.object({ by: z.literal('tool'), text: z.string(), answers: z.string() }),
])
const bodySchema = z.object({ model: z.string().optional(), rules: z.string().optional(), turns: z.array(turnSchema) })
type Turn = z.infer<typeof turnSchema>

function readReply({ text, calls }: z.infer<typeof modelTurn>) {
  return assistantMessage([{ type: 'text', text }, ...calls.map((call) => ({ type: 'tool-call' as const, ...call }))])
}

function readTurn(turn: Turn): Message {
  if (turn.by === 'model') return readReply(turn)
  return turn.by === 'user' ? userMessage(turn.text) : toolResult(turn.answers, turn.text)
}

function writeTurn(message: Message): Turn {
  const text = textOf(message)
  if (message.role === 'user') return { by: 'user', text }
  if (message.role === 'tool') return { by: 'tool', text, answers: message.callId }
  return { by: 'model', text, calls: toolCalls(message).map((call) => callSchema.parse(call)) }
}

export const turns = defineCodec<z.infer<typeof bodySchema>>({
  name: 'turns',
  historyKey: 'turns',
  // The server reads only text, so a note takes the place of each picture, and it wants the user to speak first.
  takesAnyMedia: false,
  takesMedia: () => false,
  opensWithUser: true,
  read(given, mark) {
    const body = bodySchema.parse(given)
    const messages = body.turns.map(readTurn)
    // A host then gets its own turns back, with the fields that this schema does not know.
    for (const [position, message] of messages.entries()) mark(position, [message])
    return { header: { model: body.model, system: body.rules }, messages }
  },
  write: ({ header: { model, system }, messages }) => ({
    model,
    rules: Array.isArray(system) ? textOf({ blocks: system }) : system,
    turns: messages.map(writeTurn),
  }),
  reply: (response) => readReply(modelTurn.parse(response)),
})
