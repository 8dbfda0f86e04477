import type { Duplex } from 'node:stream'
import { messageOf } from '#core'
import { codeOf } from './faults.js'
import { endOfMessage, STARTUP } from './wire.js'

export type Exec = (messages: Uint8Array) => Promise<Uint8Array>

/** How long a guest may keep the others waiting in the middle of a statement, as one that was suspended would. */
const SILENCE_MS = 5000

function framed(type: string, body = ''): Buffer {
  const message = Buffer.from(`${type}\0\0\0\0${body}`, 'latin1')
  message.writeUInt32BE(message.length - 1, 1)
  return message
}

const [QUERY, SYNC, FLUSH, TERMINATE] = Buffer.from('QSHX')
/** ReadyForQuery, outside any transaction. */
const AT_REST = framed('Z', 'I')
/** The SQLSTATE of a failed connection, after which a guest tries again. */
const LOST = '08006'
const RESET = Buffer.concat([framed('S'), framed('Q', 'rollback\0')])

/** Each run of protocol messages after which a client waits for an answer. */
async function* requestsOf(guest: Duplex): AsyncIterable<Buffer> {
  let chunks: Buffer[] = []
  let [length, needed, at] = [0, 1, 0]
  for await (const chunk of guest) {
    chunks.push(chunk)
    length += chunk.length
    if (length < needed) continue
    let bytes = Buffer.concat(chunks)
    for (;;) {
      const type = bytes[at]
      needed = endOfMessage(bytes, at)
      if (needed > bytes.length) break
      if (type === TERMINATE) return
      at = needed
      if (![STARTUP, QUERY, SYNC, FLUSH].includes(type)) continue
      yield bytes.subarray(0, at)
      bytes = bytes.subarray(at)
      at = 0
    }
    chunks = [bytes]
    length = bytes.length
  }
}

/**
 * Lets any number of connections use one session of Postgres. A guest has it alone from the first message of a
 * statement until the session is at rest again. PGlite's own socket server queues single messages, which mixes up the
 * statements of two connections. The function that this returns serves a guest, and fails only if `exec` does.
 */
export function takingTurns(exec: Exec, silenceMs = SILENCE_MS): (guest: Duplex) => Promise<void> {
  let last: Promise<void> = Promise.resolve()
  let greeting: Promise<Buffer> | undefined
  const answerTo = async (request: Buffer): Promise<Buffer> => Buffer.from(await exec(request))

  async function nextTurn(): Promise<() => void> {
    const before = last
    let end = (): void => undefined
    last = new Promise((resolve) => {
      end = resolve
    })
    await before
    return end
  }

  return async (guest) => {
    const requests = requestsOf(guest)[Symbol.asyncIterator]()
    const next = async (): Promise<Buffer | undefined> => (await requests.next().catch(() => undefined))?.value
    let endTurn: (() => void) | undefined
    let silence: NodeJS.Timeout | undefined
    try {
      for (let request = await next(); request; request = await next()) {
        clearTimeout(silence)
        endTurn ??= await nextTurn()
        if (request[0] === STARTUP) greeting ??= answerTo(request)
        const answer = await ((request[0] === STARTUP && greeting) || answerTo(request))
        guest.write(answer)
        if (answer.subarray(-AT_REST.length).equals(AT_REST)) {
          endTurn()
          endTurn = undefined
        } else silence = setTimeout(() => guest.destroy(), silenceMs)
      }
      if (endTurn) await exec(RESET)
    } catch (error) {
      guest.write(framed('E', `SFATAL\0C${codeOf(error) ?? LOST}\0M${messageOf(error)}\0\0`))
      throw error
    } finally {
      clearTimeout(silence)
      guest.destroy()
      endTurn?.()
    }
  }
}
