import { type CatalogueQuery, type Parent, type Place, readCursor, type SessionInfo, sessionKey } from '#core'

export interface Listed {
  readonly session: string
  readonly created: number
  readonly tenant: string
  readonly id: string
  readonly parent: string | null
  readonly relation: Parent['relation']
  readonly forked_at: number | null
  readonly format: number
  readonly head: number
  readonly updated: number
  readonly labels: Record<string, string> | null
}

/** Names only the conditions that are given, so that the planner can start from whichever is the rarest. */
export function listing(query: CatalogueQuery): [text: string, values: (string | number)[]] {
  const { tenant, id, prefix, labels = {}, parent, idleMs, cursor, limit } = query
  const values: (string | number)[] = []
  const bind = (value: string | number): string => `$${values.push(value)}`
  const where = ['true']
  const tables = ['entry']
  const keyOf = (id: string): string => sessionKey({ id, tenant: tenant ?? undefined })
  const [name, spell] = tenant === undefined ? ['entry.id', String] : ['entry.session', keyOf]
  if (id !== undefined) where.push(`${name} = ${bind(spell(id))}`)
  if (prefix) where.push(`${name} like ${bind(`${spell(prefix).replace(/[\\%_]/g, '\\$&')}%`)}`)
  if (parent !== undefined) where.push(`entry.parent = ${bind(parent)}`)
  if (idleMs !== undefined)
    where.push(`greatest(extract(epoch from now() - updated_at) * 1000, 0) >= ${bind(idleMs)}::bigint`)
  const joins = Object.entries(labels).map(([key, value], index) => {
    const label = `label${index}`
    tables.push(label)
    where.push(`${label}.key = ${bind(key)} and ${label}.value = ${bind(value)}`)
    return `join foldback.labels as ${label} on (${label}.session, ${label}.created) = (entry.session, entry.created)`
  })
  // Each table is told the tenant and the cursor, since its index may be the one that gives the order.
  const place = cursor === undefined ? undefined : readCursor(cursor).map(bind)
  for (const table of tables) {
    if (tenant !== undefined) where.push(`${table}.tenant = ${bind(tenant ?? '')}`)
    if (place) where.push(`(${table}.created, ${table}.session) < (${place[0]}::bigint, ${place[1]})`)
  }
  const text = `
    select page.*, (select json_object_agg(key, value order by key) from foldback.labels where session = page.session) as labels
    from (
      select entry.*, format, head, floor(extract(epoch from updated_at) * 1000)::bigint as updated
      from foldback.catalogue as entry ${joins.join(' ')} join foldback.sessions on sessions.id = entry.session
      where ${where.join(' and ')} order by entry.created desc, entry.session desc limit ${bind(limit + 1)}
    ) as page order by created desc, session desc`
  return [text, values]
}

export function readListed(row: Listed): { place: Place; info: SessionInfo } {
  const { session, created, tenant, id, parent, relation, forked_at: at, format, head, updated, labels } = row
  const info = {
    id,
    format,
    head,
    createdAt: Math.floor(created / 1000),
    updatedAt: updated,
    ...(tenant === '' ? {} : { tenant }),
    labels: labels ?? {},
    ...(parent === null ? {} : { parent: { id: parent, relation, ...(at === null ? {} : { at }) } }),
  }
  return { place: [created, session], info }
}
