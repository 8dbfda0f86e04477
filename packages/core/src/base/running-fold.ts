/**
 * Folds lists of immutable items. A request is mostly the last one with a little more, so a list that extends the last
 * with the same first item costs only what is new. The value is then changed in place: read it before the next call.
 */
export function runningFold<Item extends object, Value>(
  start: () => Value,
  add: (value: Value, item: Item) => void,
  isImmutable: (item: Item) => boolean = () => true,
): (items: readonly Item[]) => Value {
  const known = new WeakMap<Item, { readonly items: Item[]; readonly value: Value }>()
  return (items) => {
    const [first] = items
    if (!first) return start()
    const last = known.get(first)
    const run = last && opensWith(items, last.items) ? last : { items: [], value: start() }
    // The entry is removed first, so that a value which `add` leaves half changed by throwing is never used again.
    known.delete(first)
    const added = items.slice(run.items.length)
    for (const item of added) {
      add(run.value, item)
      run.items.push(item)
    }
    if (added.every(isImmutable)) known.set(first, run)
    return run.value
  }
}

function opensWith<Item>(items: readonly Item[], prefix: readonly Item[]): boolean {
  for (let index = prefix.length - 1; index >= 0; index--) if (items[index] !== prefix[index]) return false
  return true
}
