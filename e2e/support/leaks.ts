// Secrets, and the places in a conversation where they end up.
import { Readable } from 'node:stream'
import { type Session, toolCalls, toolResult, userMessage } from '#core'
import { anthropic, openaiChat } from '#formats'
import { prose } from '../../packages/core/src/conformance/history.js'
import type { Random } from '../crash/agent.js'

const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789'
const ALPHABETS = [LETTERS, `${LETTERS}+/=`, `${LETTERS}"'\\%&<>$# ?{}[]`, `${LETTERS}äßéя密码🔑🙂`, `${LETTERS}\n`]

export function secretOf(random: Random, kind: number): string {
  const alphabet = [...ALPHABETS[kind % ALPHABETS.length]]
  const pick = () => alphabet[Math.floor(random() * alphabet.length)]
  return `Q${Array.from({ length: 14 + Math.floor(random() ** 2 * 300) }, pick).join('')}7`
}

const inJson = (text: string) => JSON.stringify(text).slice(1, -1)
const asUnits = (text: string) =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

export const SPELLINGS: Record<string, (text: string) => string> = {
  plain: (text) => text,
  JSON: inJson,
  'JSON in JSON in JSON': (text) => inJson(inJson(inJson(text))),
  '\\u escapes': asUnits,
  '\\u escapes in JSON': (text) => inJson(asUnits(text)),
  URL: encodeURIComponent,
  'URL, twice': (text) => encodeURIComponent(encodeURIComponent(text)),
  'JSON in a URL': (text) => encodeURIComponent(inJson(text)),
  form: (text) => new URLSearchParams({ '': text }).toString().slice(1),
  HTML: (text) => text.replace(/\W/gu, (each) => `&#${each.codePointAt(0)};`),
  wrapped: (text) => text.replace(/.{5}/gsu, '$&\n  '),
}

/** The pieces of 8 characters that `stored` holds of the secret, in any spelling and at any depth of JSON. */
export function piecesIn(stored: string, secret: string): string[] {
  const points = [...secret]
  const pieces = points.slice(7).map((_, start) => points.slice(start, start + 8).join(''))
  const spelled = pieces.flatMap((piece) => Object.values(SPELLINGS).map((spell) => spell(piece)))
  const deeper = (texts: string[]) => [...texts, ...texts.map(inJson)]
  return [...new Set(deeper(deeper(deeper(spelled))))].filter((piece) => stored.includes(piece))
}

export function slices(text: string, length: number): string[] {
  return text.match(new RegExp(`.{1,${length}}`, 'gsu')) ?? []
}

/** A streamed reply that says the text, a few characters at a time, and passes it to a tool. */
export function streamSaying(text: string, length = 3): Readable {
  const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] })
  const call = (fields: object) => chunk({ tool_calls: [{ index: 0, ...fields }] })
  return Readable.from([
    ...slices(`You gave me ${text}.`, length).map((content) => chunk({ content })),
    call({ id: 'call_streamed', type: 'function', function: { name: 'bash', arguments: '' } }),
    ...slices(JSON.stringify({ command: `login ${text}` }), length).map((part) =>
      call({ function: { arguments: part } }),
    ),
    chunk({}, 'tool_calls'),
  ])
}

/** Puts the secret wherever a conversation can hold it, with enough around it that a pass makes copies of it. */
export async function leak(session: Session, secret: string, random: Random): Promise<void> {
  const spelled = Object.values(SPELLINGS).map((spell) => spell(secret))
  const any = () => spelled[Math.floor(random() * spelled.length)]
  const parameters = { type: 'object', properties: { [secret]: { default: any() } } }
  await session.setHeader({ system: `Use ${any()}.`, tools: [{ name: 'bash', description: any(), parameters }] })
  const source = { type: 'base64', media_type: 'text/plain', data: Buffer.from(`KEY=${secret}`).toString('base64') }
  const content = [
    ...slices(`My key is ${secret}`, 6).map((text) => ({ type: 'text', text })),
    { type: 'document', source, title: any() },
    { type: 'unheard_of', [secret]: [any()] },
  ]
  await session.append(anthropic.read([{ role: 'user', content }]).messages)
  await session.append([userMessage(spelled.join('\n')), { type: 'test/note', data: { id: secret } }])
  for (let turn = 0; turn < 6; turn++) {
    const reply = await session.step(openaiChat, () => streamSaying(secret, 2 + turn))
    // It recurs all through a long result, so that a preview cuts it.
    const output = Array.from({ length: 12 }, () => `${prose(random() * 40)} token=${any()}`).join('')
    await session.append(toolCalls(reply).map(({ id }) => toolResult(id, output, { isError: turn === 1 })))
  }
}
