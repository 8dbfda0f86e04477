// How a command names and selects sessions. With --tenant it reaches that tenant's alone. Without, it is the operator's:
// it reaches all, and a tenant's session goes by TENANT/ID, or by its id if no other session has that.

import {
  type Context,
  checkSessionId,
  FoldbackError,
  idSchema,
  noSuchSession,
  type Selection,
  type SessionInfo,
  type SessionName,
  sessionKey,
  tenantSchema,
} from '#core'
import { scopeOf, withStored } from './context.js'
import type { DbFlags, SelectionFlags } from './flags.js'
import { signal } from './interrupt.js'

const NAMES_SHOWN = 5

/** The name by which a command in this scope finds the session. */
export function nameIn(ctx: Context, { id, tenant }: SessionName): string {
  return tenant === ctx.tenant ? id : `${tenant}/${id}`
}

export function selectionOf(ctx: Context, { label, prefix }: SelectionFlags): Selection {
  return { labels: label, prefix, everyTenant: ctx.tenant === undefined }
}

/** A tenant and an id may each hold a slash, so every way to split the name is tried. */
async function spelledOut(ctx: Context, name: string): Promise<SessionName[]> {
  const found = []
  for (const { index } of name.matchAll(/\//g)) {
    const [tenant, id] = [name.slice(0, index), name.slice(index + 1)]
    const isName = tenantSchema.safeParse(tenant).success && idSchema.safeParse(id).success
    if (isName && (await ctx.forTenant(tenant).sessions.info(id, { signal }))) found.push({ id, tenant })
  }
  return found
}

/** With `inFull`, for what cannot be undone, an id alone never means a tenant's session. It fails with `not-found`. */
export async function findNamed(ctx: Context, name: string, { inFull = false } = {}): Promise<SessionName> {
  const { tenant, log } = ctx
  const isId = idSchema.safeParse(name).success
  if (isId && (await ctx.sessions.info(name, { signal }))) return { id: name, tenant }
  let found: readonly SessionName[] = tenant === undefined ? await spelledOut(ctx, name) : []
  const isSpelledOut = found.length > 0
  if (!isSpelledOut) {
    const query = { id: checkSessionId(name), limit: NAMES_SHOWN }
    found = (await log.catalogue?.list(query, { signal }))?.sessions ?? []
  }
  const [first] = found
  if (!first) throw noSuchSession(name)
  if (found.length === 1 && (isSpelledOut || !inFull)) return { id: first.id, tenant: first.tenant }
  const tenants = found.map((each) => `"${each.tenant}"`).join(', ') + (found.length === NAMES_SHOWN ? ', …' : '')
  throw new FoldbackError(
    'not-found',
    `session "${name}" is a tenant's (${tenants}); give --tenant, or write TENANT/ID`,
  )
}

/** Runs `use` in the scope that holds the named session, with its id there. */
export function withNamed<T>(
  flags: DbFlags,
  name: string,
  use: (scope: Context, id: string, whole: Context) => Promise<T>,
  options?: Parameters<typeof withStored>[2],
): Promise<T> {
  const inScope = async (ctx: Context, whole: Context): Promise<T> => {
    const found = await findNamed(ctx, name)
    return use(scopeOf(ctx, found), found.id, whole)
  }
  return withStored(flags, inScope, { ...options, sought: name })
}

/** The sessions that the flags select; if there are names, only those. An unknown name fails before any is given. */
export async function* selected(
  ctx: Context,
  names: readonly string[],
  flags: SelectionFlags & { readonly idleMs?: number | undefined; readonly inFull?: boolean },
): AsyncIterable<SessionInfo> {
  const { label = {}, prefix = '', idleMs } = flags
  if (names.length === 0) return yield* ctx.sessions.list({ ...selectionOf(ctx, flags), idleMs, signal })
  const found = new Map<string, SessionName>()
  for (const name of names) {
    const each = await findNamed(ctx, name, flags)
    found.set(sessionKey(each), each)
  }
  for (const each of found.values()) {
    const info = await scopeOf(ctx, each).sessions.info(each.id, { signal })
    if (!info?.id.startsWith(prefix) || (idleMs !== undefined && Date.now() - info.updatedAt < idleMs)) continue
    if (Object.entries(label).every(([key, value]) => info.labels?.[key] === value)) yield info
  }
}
