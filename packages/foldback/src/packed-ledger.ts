// A ledger is most of a state, and the names of its entries' fields are most of a ledger. A state names them once a list.
import { isFields } from '#core'

function packed(list: unknown): unknown {
  if (!Array.isArray(list) || list.length === 0 || !list.every(isFields)) return list
  const columns = [...new Set(list.flatMap((entry) => Object.keys(entry)))]
  return { columns, rows: list.map((entry) => columns.map((column) => entry[column] ?? null)) }
}

/** No field of a ledger is null, so null stands for one that is left out. */
function unpacked(table: unknown): unknown {
  const { columns, rows } = Object(table)
  if (!Array.isArray(columns) || !Array.isArray(rows)) return table
  return rows.map((row) =>
    Object.fromEntries(columns.map((column, at) => [column, row?.[at] ?? null]).filter(([, value]) => value !== null)),
  )
}

function withLists(event: unknown, change: (list: unknown) => unknown): unknown {
  const copy = structuredClone(event)
  const ledger = Object(copy).data?.checkpoint?.ledger
  if (isFields(ledger))
    Object.assign(ledger, Object.fromEntries(Object.entries(ledger).map(([name, list]) => [name, change(list)])))
  return copy
}

/** A copy of an event, in which the lists of a checkpoint's ledger are tables. */
export function packEvent(event: unknown): unknown {
  return withLists(event, packed)
}

export function unpackEvent(event: unknown): unknown {
  return withLists(event, unpacked)
}
