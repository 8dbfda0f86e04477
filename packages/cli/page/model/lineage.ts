import type { Listed } from '../../src/inspect/report.js'

export interface Placed {
  readonly session: Listed
  readonly depth: number
}

export function keyOf({ tenant, id }: Pick<Listed, 'tenant' | 'id'>): string {
  return JSON.stringify([tenant, id])
}

/** Each session under the one from which it came, if that is listed. The family with the latest event comes first. */
export function byLineage(sessions: readonly Listed[]): Placed[] {
  const listed = new Map(sessions.map((session) => [keyOf(session), session]))
  const parentOf = ({ tenant, parent }: Listed): Listed | undefined =>
    parent && listed.get(keyOf({ tenant, id: parent.id }))
  const children = new Map<Listed | undefined, Listed[]>()
  for (const session of [...listed.values()].reverse())
    children.set(parentOf(session), [...(children.get(parentOf(session)) ?? []), session])

  const placed = new Map<Listed, Placed>()
  function place(session: Listed, depth: number): void {
    if (placed.has(session)) return
    placed.set(session, { session, depth })
    for (const child of children.get(session) ?? []) place(child, depth + 1)
  }
  for (const session of [...listed.values()].sort((a, b) => b.updatedAt - a.updatedAt)) {
    // Clients name their parents, so two sessions may name each other.
    const line = new Set([session])
    for (const each of line) line.add(parentOf(each) ?? each)
    place([...line].at(-1) as Listed, 0)
  }
  return [...placed.values()]
}
