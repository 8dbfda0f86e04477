// How the tour words what it finds.
import { createHash } from 'node:crypto'
import { type Context, type Session, type Step, stepsOf, textOf, toolCalls } from 'foldback'

const COLUMNS = 100
const LABEL = 12

export function heading(text: string): void {
  console.log(`\n${text}`)
}

/** Prints lines under one label, each cut to the width of the screen. */
export function say(label: string, ...lines: string[]): void {
  for (const [index, text] of lines.entries()) {
    const line = `   ${index === 0 ? label : ''}`.padEnd(LABEL) + text.replaceAll('\n', ' ')
    console.log(line.length > COLUMNS ? `${line.slice(0, COLUMNS - 1)}…` : line)
  }
}

export function sizeOf(ctx: Context, { state }: Session): string {
  return `${ctx.tokenMeter.measure(state).toLocaleString('en')} tokens in ${state.nodes.length} messages`
}

/** What the model sees, a line for each step. */
export function outline({ state }: Session): string[] {
  return stepsOf(state.nodes).map((step) => `│ ${described(step)}`)
}

function described({ first: { message }, nodes }: Step): string {
  const [call] = toolCalls(message)
  const result = nodes[1]?.message
  if (call && result) return `${call.name.padEnd(10)} ${call.arguments} → ${textOf(result)}`
  return `${(message.source === 'checkpoint' ? 'checkpoint' : message.role).padEnd(10)} ${textOf(message)}`
}

export function bytesOf(request: string): string {
  const hash = createHash('sha256').update(request).digest('hex')
  return `${Buffer.byteLength(request).toLocaleString('en')} bytes, SHA-256 ${hash.slice(0, 16)}`
}

/** Fails the tour if the two requests differ. */
export function compared(request: string, sent: string): string {
  if (request !== sent) throw new Error(`Expected ${bytesOf(sent)}, and got ${bytesOf(request)}.`)
  return `${bytesOf(request)}: the same as in 1`
}

export async function lastEvents({ log, state }: Session, count: number): Promise<string> {
  const events = await log.get(Array.from({ length: count }, (_, index) => state.head - count + 1 + index))
  return events.map(({ type }) => type).join(', ')
}
