// All that the page shows is named in the fragment of its address, so a link, a reload and Back each give the same view.
import { useEffect, useState } from 'preact/hooks'

const NAMES = [
  'tenant',
  'session',
  'older',
  'step',
  'view',
  'only',
  'panel',
  'pass',
  'q',
  'hits',
  'zoom',
  'at',
] as const

/** `at` is the key of the entry in focus, and `open` has the keys of all that is unfolded. */
export type Address = { readonly [Name in (typeof NAMES)[number]]?: string | undefined } & {
  readonly open?: readonly string[]
}

/** Safari throws if the address is replaced too often, as a dragged slider would have it. */
const WRITE_AFTER_MS = 300

function read(): Address {
  const given = new URLSearchParams(location.hash.slice(1))
  return {
    ...Object.fromEntries(NAMES.map((name) => [name, given.get(name) ?? undefined])),
    open: given.getAll('open'),
  }
}

export function hrefOf(address: Address): string {
  const pairs = NAMES.flatMap((name) => (address[name] ? [[name, address[name]]] : []))
  return `#${new URLSearchParams([...pairs, ...(address.open ?? []).map((key) => ['open', key])])}`
}

/** An address with some of it changed. The entry that was in focus stays open when only the step moves on. */
export function changed(address: Address, changes: Address): Address {
  const { at, open = [] } = address
  const staysOpen = at !== undefined && 'step' in changes && changes.at === undefined && !open.includes(at)
  return { ...address, ...changes, ...(staysOpen && { open: [...open, at] }) }
}

let current = read()
let show: (address: Address) => void = () => undefined
let pause: ReturnType<typeof setTimeout> | undefined

function write(): void {
  if (hrefOf(read()) !== hrefOf(current)) history.replaceState(null, '', hrefOf(current))
}

/** Changes the view as a link would, so that Back returns to this one. */
export function go(changes: Address): void {
  write()
  current = changed(current, changes)
  history.pushState(null, '', hrefOf(current))
  show(current)
}

/** Changes the view and adds nothing to the history: for typing, dragging and unfolding. */
export function adjust(changes: Address): void {
  current = changed(current, changes)
  show(current)
  if (pause === undefined) write()
  pause ??= setTimeout(() => {
    pause = undefined
    write()
  }, WRITE_AFTER_MS)
}

export function toggle(key: string): void {
  const { open = [], at } = current
  const wasOpen = open.includes(key) || at === key
  adjust({ open: wasOpen ? open.filter((each) => each !== key) : [...open, key], at: at === key ? undefined : at })
}

/** For the root of the page. */
export function useAddress(): Address {
  const [address, setAddress] = useState(current)
  show = setAddress
  useEffect(() => {
    addEventListener('popstate', () => {
      current = read()
      show(current)
    })
  }, [])
  return address
}
