// The gateway's own errors, in the shape of the API that was called, so that a client shows and retries them as it would
// its provider's.
import { type ErrorCode, type Fields, FoldbackError, LimitError } from '#core'
import type { Api, Fault } from './apis/api.js'
import { apiOf } from './apis/routes.js'

const RETRY_AFTER_SECONDS = 2

const STATUSES: Partial<Record<ErrorCode, number>> = {
  'bad-input': 400,
  'bad-options': 400,
  'does-not-fit': 400,
  'nothing-to-answer': 400,
  'compaction-busy': 503,
  'database-locked': 503,
  'database-unavailable': 503,
  'reply-conflict': 503,
  'session-deleted': 503,
}

const ANTHROPIC_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  // Inside a stream there is no status, and this is the type that clients try again.
  503: 'overloaded_error',
}

/** A fault that is already in words for the client. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError'

  constructor(readonly fault: Fault) {
    super(fault.message)
  }
}

/** An error that is not ours may quote anything, and those of the database name its address, so neither is told. */
export function faultOf(error: unknown): Fault {
  if (error instanceof GatewayError) return error.fault
  if (error instanceof LimitError) return { status: 413, code: 'request_too_large', message: error.message }
  if (!(error instanceof FoldbackError))
    return { status: 500, code: 'internal', message: 'the gateway failed; see its log' }
  const { code } = error
  const message = code.startsWith('database-') ? 'the gateway cannot use its database; try again' : error.message
  return { status: STATUSES[code] ?? 500, code, message }
}

/** The `error` field of a response. */
export function errorIn(maker: Api['maker'], { status, code, message: cause }: Fault): Fields {
  const message = `Foldback: ${cause}`
  const isClients = status < 500
  if (maker === 'openai')
    return { message, type: isClients ? 'invalid_request_error' : 'server_error', param: null, code }
  return { type: ANTHROPIC_TYPES[status] ?? (isClients ? 'invalid_request_error' : 'api_error'), message }
}

export function faultResponse(maker: Api['maker'], fault: Fault): Response {
  const { status } = fault
  const body = { ...(maker === 'anthropic' && { type: 'error' }), error: errorIn(maker, fault) }
  return Response.json(body, { status, headers: status === 503 ? { 'retry-after': `${RETRY_AFTER_SECONDS}` } : {} })
}

export function errorResponse(request: Request, status: number, code: string, message: string): Response {
  return faultResponse(apiOf(request), { status, code, message })
}
