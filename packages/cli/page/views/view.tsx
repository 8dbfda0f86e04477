// What every part of a session's page knows, and its links.
import { type ComponentChildren, createContext, type VNode } from 'preact'
import { useContext } from 'preact/hooks'
import type { Change, EntryId } from '../../src/inspect/report.js'
import { type Address, changed, go, hrefOf } from '../address.js'
import type { Step, Timeline } from '../model/timeline.js'

export interface View {
  readonly address: Address
  readonly timeline: Timeline
  readonly step: Step
  /** Those of the step's request. */
  readonly messages: readonly EntryId[]
  /** What is searched for. */
  readonly pattern: RegExp | undefined
}

export const ViewContext = createContext<View | undefined>(undefined)

export function useView(): View {
  return useContext(ViewContext) as View
}

/** Steps count from 1 in an address. The next request has the number that it will have, so a link to it stays true. */
export function toStep(index: number): Address {
  return { step: `${index + 1}`, at: undefined, pass: undefined }
}

export function toEntry(index: number, key: string): Address {
  return { ...toStep(index), at: key, view: undefined, only: undefined }
}

export function toChange(timeline: Timeline, change: Change): Address {
  return { ...toStep(timeline.stepAfter(change)), panel: 'passes', pass: `${change.seq}` }
}

interface LinkProps {
  readonly to: Address
  readonly class?: string
  readonly current?: boolean
  readonly children: ComponentChildren
}

/** Leads to this view with some of its address changed. */
export function Link({ to, current, children, class: name }: LinkProps): VNode {
  const { address } = useView()
  function follow(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    go(to)
  }
  return (
    <a href={hrefOf(changed(address, to))} class={name} aria-current={current || undefined} onClick={follow}>
      {children}
    </a>
  )
}
