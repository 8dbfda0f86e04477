/** How many items have a key of at most `limit`, in a list that is sorted by that key. */
export function countUpTo<Item>(items: readonly Item[], limit: number, keyOf: (item: Item) => number): number {
  let [low, high] = [0, items.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (keyOf(items[middle] as Item) <= limit) low = middle + 1
    else high = middle
  }
  return low
}
