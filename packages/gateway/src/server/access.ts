import { createHash, timingSafeEqual } from 'node:crypto'
import { isIPv4 } from 'node:net'

const TOKEN_HEADER = 'x-foldback-token'
/** For clients that cannot add a header, the base URL may end in `/token/TOKEN`. */
const TOKEN_PATH = /^\/token\/([^/]*)/

export interface Refusal {
  readonly status: number
  readonly code: string
  readonly message: string
}

/** `host` is a name or an address, with no port. */
export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith('127.'))
}

export function withToken(url: string, token: string): string {
  return `${url}/token/${token}`
}

/** The path that the client means, and the token that it gave either way. */
export function credentialsOf(request: Request): { path: string; token: string | undefined } {
  const { pathname } = new URL(request.url)
  const [prefix = '', inPath] = TOKEN_PATH.exec(pathname) ?? []
  return { path: pathname.slice(prefix.length) || '/', token: inPath ?? request.headers.get(TOKEN_HEADER) ?? undefined }
}

export function isSame(given: string, expected: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest()
  return timingSafeEqual(digest(given), digest(expected))
}

/** A browser names the page behind a request in one of these two headers, and a page can change neither. */
function isFromAnotherSite({ url, headers }: Request): boolean {
  const [origin, site] = [headers.get('origin'), headers.get('sec-fetch-site')]
  if (origin !== null && origin.replace(/^https?:\/\//, '') !== new URL(url).host) return true
  return site !== null && site !== 'none' && site !== 'same-origin'
}

/** Why the request may not pass, if it may not. */
export function refusalOf(request: Request, token: string | undefined): Refusal | undefined {
  if (isFromAnotherSite(request))
    return { status: 403, code: 'forbidden', message: 'the gateway takes no request from a web page' }
  // An upstream's answer, shown as a page, would have the origin of the operator's page, and could read it.
  if (request.headers.get('sec-fetch-mode') === 'navigate')
    return { status: 403, code: 'forbidden', message: 'this address is for API clients; the page is at /foldback/' }
  if (token === undefined) {
    // A page whose own name has been pointed at 127.0.0.1 is of the same origin, but still sends that name.
    if (isLoopback(new URL(request.url).hostname)) return undefined
    const message = 'the gateway answers only to localhost and loopback addresses; for another name, give it a token'
    return { status: 403, code: 'forbidden', message }
  }
  if (isSame(credentialsOf(request).token ?? '', token)) return undefined
  const message = `the gateway needs its access token, in the header ${TOKEN_HEADER} or as /token/TOKEN before the path`
  return { status: 401, code: 'unauthorized', message }
}
