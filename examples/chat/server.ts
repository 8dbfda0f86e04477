// A chat server for many customers. Its replies stream as lines of JSON, with a notice while the user waits for a compaction.
//
//   GET    /chats?cursor=C             the user's chats, the newest first
//   GET    /chats/ID?cursor=C          a page of its messages
//   POST   /chats/ID/messages          { text }: says something, and streams the reply
//   POST   /chats/ID/edit              { message, text }: the same, in a fork from just before that message
//   POST   /chats/ID/regenerate        streams another reply in the place of the last
//   DELETE /chats                      erases all of the user's chats
import { randomUUID } from 'node:crypto'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { json } from 'node:stream/consumers'
import { type Context, FoldbackError, type Header, openaiChat, type Session, textOf, userMessage } from 'foldback'
import type OpenAI from 'openai'
import { z } from 'zod'

export interface ChatOptions {
  readonly ctx: Context
  readonly client: OpenAI
  readonly header: Header
  /** Your own sign-in. The tenant must come from it, and never from what the browser says. */
  signIn(request: IncomingMessage): { tenant: string; user: string } | undefined
}

const STATUS: Record<string, number> = {
  'not-found': 404,
  'bad-options': 400,
  'nothing-to-answer': 400,
  'reply-conflict': 409,
}
const said = z.object({ text: z.string().min(1) })
const edited = said.extend({ message: z.int().positive() })

/** One request of one user. A scope keeps tenants apart; within a tenant, the user's name in each id does. */
class Visit {
  readonly #ctx: Context
  readonly #prefix: string
  readonly #labels: { user: string }

  constructor(
    readonly options: ChatOptions,
    { tenant, user }: { tenant: string; user: string },
    readonly response: ServerResponse,
  ) {
    this.#ctx = options.ctx.forTenant(tenant)
    this.#prefix = `${encodeURIComponent(user)}/`
    this.#labels = { user }
  }

  async answer(request: IncomingMessage): Promise<unknown> {
    const { sessions } = this.#ctx
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://chat')
    const [, chat = '', action = ''] = /^\/chats\/([\w-]+)(\/\w+)?$/.exec(pathname) ?? []
    const [id, labels, cursor] = [this.#prefix + chat, this.#labels, searchParams.get('cursor') ?? undefined]
    switch (`${request.method} ${chat ? `/chats/ID${action}` : pathname}`) {
      case 'GET /chats': {
        const page = await sessions.page({ labels, cursor })
        const chats = page.sessions.map(({ id, parent }) => ({
          chat: this.#chatOf(id),
          from: parent && this.#chatOf(parent.id),
        }))
        return { chats, cursor: page.cursor }
      }
      case 'GET /chats/ID': {
        const page = await (await sessions.get(id)).history({ cursor: cursor === undefined ? cursor : Number(cursor) })
        const messages = page.entries.map(({ id, time, message }) => ({
          id,
          time,
          role: message.role,
          text: textOf(message),
        }))
        return { messages, cursor: page.cursor }
      }
      case 'POST /chats/ID/messages': {
        const { text } = said.parse(await json(request))
        const session = await sessions.open(id, this.options.header, { labels })
        await session.append(userMessage(text))
        return this.#reply(session)
      }
      case 'POST /chats/ID/edit': {
        const { message, text } = edited.parse(await json(request))
        const fork = await sessions.fork(id, this.#prefix + randomUUID(), { at: message - 1 })
        await fork.append(userMessage(text))
        return this.#reply(fork)
      }
      case 'POST /chats/ID/regenerate': {
        const session = await sessions.get(id)
        const messages = await session.originals()
        // A history that ends sooner takes the last reply back. It stays in the log.
        if (messages.at(-1)?.role === 'assistant') await session.sync(messages.slice(0, -1))
        return this.#reply(session)
      }
      case 'DELETE /chats':
        return { erased: await sessions.deleteAll({ labels }) }
      default:
        throw new FoldbackError('not-found', 'there is no such route')
    }
  }

  #chatOf(id: string): string {
    return id.slice(this.#prefix.length)
  }

  /** Streams the notices and the text, and gives the last line. */
  async #reply(session: Session): Promise<unknown> {
    const send = (line: object) => this.response.write(`${JSON.stringify(line)}\n`)
    const left = new AbortController()
    this.response.on('close', () => left.abort())
    const notices = this.#ctx.waiting$.subscribe((wait) => {
      if (wait.session === session.id) send({ compacting: wait.type === 'start' })
    })
    try {
      await session.step(
        openaiChat,
        (body, signal) => {
          const request = { ...body, stream: true, stream_options: { include_usage: true } }
          return this.options.client.chat.completions.create(request as OpenAI.ChatCompletionCreateParamsStreaming, {
            signal,
          })
        },
        {
          signal: left.signal,
          onChunk(chunk) {
            const text = (chunk as OpenAI.ChatCompletionChunk).choices[0]?.delta.content
            if (text) send({ text })
          },
        },
      )
      return { chat: this.#chatOf(session.id) }
    } finally {
      notices.unsubscribe()
    }
  }
}

function failure(error: unknown): { status: number; error: string } {
  if (error instanceof FoldbackError) return { status: STATUS[error.code] ?? 500, error: error.code }
  const isBadBody = error instanceof z.ZodError || error instanceof SyntaxError
  return isBadBody ? { status: 400, error: 'bad-body' } : { status: 500, error: 'failed' }
}

export function chatServer(options: ChatOptions): Server {
  return createServer(async (request, response) => {
    response.setHeader('content-type', 'application/x-ndjson')
    try {
      const who = options.signIn(request)
      if (!who) return void response.writeHead(401).end()
      response.end(`${JSON.stringify(await new Visit(options, who, response).answer(request))}\n`)
    } catch (cause) {
      const { status, error } = failure(cause)
      if (!response.headersSent) response.writeHead(status)
      response.end(`${JSON.stringify({ error })}\n`)
    }
  })
}
