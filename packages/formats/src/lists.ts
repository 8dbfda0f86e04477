/** Adds a value to the list under its key. */
export function addTo<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key)
  if (list) list.push(value)
  else lists.set(key, [value])
}

/** `list.push(...items)` overflows the stack when a file brings very many. */
export function pushAll<T>(list: T[], items: readonly T[]): void {
  for (const item of items) list.push(item)
}
