import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { figure } from '../model/format.js'

interface Props<Item> {
  readonly items: readonly Item[]
  /** How many are shown at first, at the start and at the end. Each press shows a hundred more. */
  readonly ends: readonly [start: number, end: number]
  /** The position of one that is shown in any case, with its neighbours. */
  readonly focus?: number
  readonly children: (item: Item, position: number) => VNode
}

const MORE = 100
const NEIGHBOURS = 10

/** A list of any length, of which only the ends and the part in focus are drawn until more is asked for. */
export function Paged<Item>({ items, ends: [start, end], focus = -1, children }: Props<Item>): VNode {
  const [asked, setAsked] = useState<readonly (readonly [from: number, to: number])[]>([])
  const ranges = [
    [0, start] as const,
    [items.length - end, items.length] as const,
    ...(focus < 0 ? [] : [[focus - NEIGHBOURS, focus + NEIGHBOURS] as const]),
    ...asked,
  ]
  const drawn: VNode[] = []
  let next = 0
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const [gap, size] = [next, Math.min(from, items.length) - next]
    if (size > NEIGHBOURS) {
      drawn.push(
        <button key={`gap ${gap}`} type="button" class="gap" onClick={() => setAsked([...asked, [gap, gap + MORE]])}>
          {size > MORE ? `Show ${MORE} of ${figure(size)} more` : `Show ${size} more`}
        </button>,
      )
      next += size
    }
    for (; next < Math.min(to, items.length); next++) drawn.push(children(items[next] as Item, next))
  }
  return <>{drawn}</>
}
