// The pages under /foldback/ show every caller's conversations, so they take the operator's token and no other.
import type { Context } from 'hono'
import { getCookie } from 'hono/cookie'
import { FoldbackError } from '#core'
import { isSame } from './access.js'

export const PAGES_PATH = '/foldback/'
const LEAST_TOKEN_LENGTH = 16

export interface Pages {
  readonly token: string
  /** Gets only the requests that gave the token. */
  answer(request: Request): Response | Promise<Response>
}

/** No cache keeps a conversation, no other site frames or embeds one, and no link carries the token on. */
const PRIVATE = {
  'cache-control': 'no-store',
  'content-security-policy': "frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
}

export function checkOperatorToken({ token }: Pages, callersToken: string | undefined): void {
  if (!/^[\w-]+$/.test(token) || token.length < LEAST_TOKEN_LENGTH)
    throw new FoldbackError(
      'bad-options',
      `the operator's token takes ${LEAST_TOKEN_LENGTH} or more letters, digits, - and _`,
    )
  if (token === callersToken)
    throw new FoldbackError('bad-options', "the operator's token must differ from the access token, which callers have")
}

/**
 * The link gives the token in its query. A cookie then keeps it, so that the address of a view holds no secret. The
 * cookie goes only to these paths, none of which is ever forwarded.
 */
export async function answerOperator(c: Context, { token, answer }: Pages): Promise<Response> {
  const { port, pathname, search } = new URL(c.req.url)
  if (`${pathname}/` === PAGES_PATH) return c.redirect(PAGES_PATH + search)
  // Browsers share cookies among the ports of a host.
  const cookie = `foldback-operator-${port}`
  const inLink = c.req.query('token')
  const isOperator = isSame(inLink ?? getCookie(c, cookie) ?? '', token)
  const refusal = "This page needs the operator's token. Open the link that foldback serve or foldback run printed."
  const response = isOperator ? await answer(c.req.raw) : c.text(refusal, 401)
  for (const [name, value] of Object.entries(PRIVATE)) response.headers.set(name, value)
  if (isOperator && inLink)
    response.headers.set('set-cookie', `${cookie}=${token}; Path=${PAGES_PATH}; HttpOnly; SameSite=Lax`)
  return response
}
