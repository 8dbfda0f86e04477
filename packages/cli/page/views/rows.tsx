// Messages as rows that unfold. A shortened copy unfolds to its original, and a checkpoint to what is behind it.
import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Entry, EntryId, Part } from '../../src/inspect/report.js'
import { toggle } from '../address.js'
import { count, figure } from '../model/format.js'
import { gistOf, shownText, textHolding } from '../model/text.js'
import { Marked } from './marked.js'
import { Paged } from './paged.js'
import { useView } from './view.js'

/** A browser takes seconds to lay out a text of megabytes. */
const SHOWN_CHARS = 20_000
/** By what made a copy. An excerpt may be longer than its original, since it takes in lines from other calls. */
const BADGES = new Map([
  ['drop-thinking', 'no thinking'],
  ['excerpts', 'excerpt'],
])

function Text({ part }: { part: Part }): VNode {
  const { pattern } = useView()
  const [isWhole, setWhole] = useState(false)
  const text = shownText(part, pattern)
  const isCut = !isWhole && text.length > SHOWN_CHARS
  const from = isCut && pattern ? Math.max(0, text.search(pattern) - SHOWN_CHARS / 2) : 0
  return (
    <>
      <pre class={part.aside ? 'aside' : undefined}>
        {from > 0 && '… '}
        <Marked text={isCut ? text.slice(from, from + SHOWN_CHARS) : text} pattern={pattern} />
      </pre>
      {isCut && (
        <button type="button" class="gap" onClick={() => setWhole(true)}>
          Show all {count(text.length, 'character')}
        </button>
      )}
    </>
  )
}

function Parts({ entry }: { entry: Entry }): VNode {
  const { pattern } = useView()
  return (
    <>
      {entry.parts.map((part) => (
        <>
          {part.label !== undefined && (
            <div class="label">
              <Marked text={part.label} pattern={pattern} />
            </div>
          )}
          {part.image && <img src={part.image} alt="As the model saw it" />}
          {part.text && <Text part={part} />}
        </>
      ))}
    </>
  )
}

interface FoldProps {
  /** Its key in the address. */
  readonly name: string
  readonly label: ComponentChildren
  /** Whether it starts unfolded. Its key in the address then folds it. */
  readonly unfolded?: boolean
  readonly children: () => ComponentChildren
}

export function Fold({ name, label, unfolded = false, children }: FoldProps): VNode {
  const isOpen = unfolded !== Boolean(useView().address.open?.includes(name))
  return (
    <div class="fold">
      <button type="button" aria-expanded={isOpen} onClick={() => toggle(name)}>
        {label}
      </button>
      {isOpen && <div class="inside">{children()}</div>}
    </div>
  )
}

function Content({ entry }: { entry: Entry }): VNode {
  const { timeline, pattern, address } = useView()
  const { key, shortened, behind } = entry
  const original = shortened && timeline.entry(shortened.from)
  const holds = (each: Entry | undefined): boolean =>
    Boolean(each && pattern && textHolding(each, pattern) !== undefined)
  return (
    <div class="content">
      {original && (
        <Fold
          name={`original:${key}`}
          label={`The original, ${count(original.tokens, 'token')}. Replaced by ${shortened.by}`}
          unfolded={address.at === key && holds(original) && !holds(entry)}
        >
          {() => <Parts entry={original} />}
        </Fold>
      )}
      {behind && (
        <Fold name={`behind:${key}`} label={`The ${count(behind.length, 'message')} behind it`}>
          {() => <Rows ids={behind} />}
        </Fold>
      )}
      <Parts entry={entry} />
    </div>
  )
}

/** Who wrote an entry, how it begins, and its size. */
export function Line({ entry }: { entry: Entry }): VNode {
  const { who, tool, shortened, tokens } = entry
  return (
    <>
      <span class={`who ${who}`}>{who}</span>
      <span class="gist">
        {tool !== undefined && <b>{tool}</b>}
        {shortened && <span class="badge">{BADGES.get(shortened.by) ?? 'shortened'}</span>}
        {gistOf(entry)}
      </span>
      <span class="size">{figure(tokens)}</span>
    </>
  )
}

function Row({ entry, isFirst }: { entry: Entry; isFirst: boolean }): VNode {
  const { address, step } = useView()
  const row = useRef<HTMLDivElement>(null)
  const isAt = address.at === entry.key
  const isOpen = isAt || Boolean(address.open?.includes(entry.key))
  useLayoutEffect(() => {
    if (!isAt) return
    const head = row.current?.querySelector('button')
    // A link that is followed moves the focus here. Typing a query does not.
    if (!(document.activeElement instanceof HTMLInputElement)) head?.focus({ preventScroll: true })
    head?.scrollIntoView({ block: 'center' })
    row.current?.querySelector('mark')?.scrollIntoView({ block: 'center' })
  }, [isAt, step.index])
  return (
    <div ref={row} class={isAt ? 'row at' : 'row'}>
      {/* A list is one stop for Tab, and the arrow keys move within it. */}
      <button
        type="button"
        class="line"
        tabIndex={isFirst || isOpen ? 0 : -1}
        aria-expanded={isOpen}
        onClick={() => toggle(entry.key)}
      >
        <Line entry={entry} />
      </button>
      {isOpen && <Content entry={entry} />}
    </div>
  )
}

export function Rows({ ids }: { ids: readonly EntryId[] }): VNode {
  const { timeline, address } = useView()
  const focus = address.at === undefined ? -1 : ids.findIndex((id) => timeline.entry(id).key === address.at)
  return (
    <Paged items={ids} ends={[60, 140]} focus={focus}>
      {(id, position) => <Row key={timeline.entry(id).key} entry={timeline.entry(id)} isFirst={position === 0} />}
    </Paged>
  )
}
