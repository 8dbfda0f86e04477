// Where a text is, and when and why it left.
import type { VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import type { EntryId } from '../../src/inspect/report.js'
import { count, figure } from '../model/format.js'
import { causeOfLeaving, type Hit } from '../model/search.js'
import { textHolding } from '../model/text.js'
import type { Run } from '../model/timeline.js'
import { causeOf, titleOf } from '../model/wording.js'
import { Marked } from './marked.js'
import { Paged } from './paged.js'
import { Link, toChange, toEntry, useView } from './view.js'

const [BEFORE, AFTER] = [30, 110]
const RUNS_TOLD = 3

function Leaving({ hit, run }: { hit: Hit; run?: Run }): VNode {
  const { timeline } = useView()
  const change = causeOfLeaving(timeline, hit, run)
  const { who } = timeline.entry(hit.versions[0] as EntryId)
  const when = `before ${timeline.nameOf(change ? timeline.stepAfter(change) : (run?.last ?? -1) + 1)}`
  if (!change)
    return (
      <>
        The {who === 'tool' ? 'tools' : 'system prompt'} changed{run && ` ${when}`}.{' '}
      </>
    )
  return (
    <>
      It left {when}, because {causeOf(change)}. <Link to={toChange(timeline, change)}>{titleOf(change)} ›</Link>{' '}
    </>
  )
}

function Result({ hit, pattern }: { hit: Hit; pattern: RegExp }): VNode {
  const { timeline, address } = useView()
  const { versions, runs } = hit
  const entry = timeline.entry(versions[0] as EntryId)
  const { key, who, tool } = entry
  const text = textHolding(entry, pattern) ?? ''
  const at = text.search(pattern)
  const cause = runs.length === 0 ? causeOfLeaving(timeline, hit) : undefined
  const shownAt = runs.at(-1)?.last ?? (cause ? timeline.stepAfter(cause) : timeline.next)
  const link = (index: number): VNode => <Link to={toEntry(index, key)}>{timeline.nameOf(index)}</Link>
  const [article, isAt] = [useRef<HTMLElement>(null), address.at === key]
  // Only the panel is scrolled: the page itself goes to the message.
  useLayoutEffect(() => {
    const [item, panel] = [article.current, article.current?.closest('.panel')]
    if (!isAt || !item || !panel) return
    const [inner, outer] = [item.getBoundingClientRect(), panel.getBoundingClientRect()]
    if (inner.top < outer.top || inner.bottom > outer.bottom) panel.scrollBy(0, inner.top - outer.top)
  }, [isAt])
  return (
    <article ref={article} class={isAt ? 'hit at' : 'hit'}>
      <Link class="snippet" to={toEntry(shownAt, key)}>
        <span class={`who ${who}`}>{who}</span> {tool !== undefined && <b>{tool} </b>}
        {at > BEFORE && '…'}
        <Marked text={text.slice(Math.max(0, at - BEFORE), at + AFTER + (address.q?.length ?? 0))} pattern={pattern} />
      </Link>
      <p>
        {runs.length === 0 && (
          <>
            No request held it. <Leaving hit={hit} />
          </>
        )}
        {runs.length > RUNS_TOLD && `It came and went ${count(runs.length - RUNS_TOLD, 'time')} before. `}
        {runs.slice(-RUNS_TOLD).map((run) =>
          run.last === timeline.next ? (
            <>In view since {link(run.first)}, and still is.</>
          ) : (
            <>
              In view {run.first === run.last ? 'at' : <>from {link(run.first)} to</>} {link(run.last)}.{' '}
              <Leaving hit={hit} run={run} />
            </>
          ),
        )}
      </p>
    </article>
  )
}

export function SearchPanel({ hits }: { hits: readonly Hit[] | undefined }): VNode {
  const { timeline, address, pattern } = useView()
  if (!pattern) return <p>Search for any text, path, tool or picture, to see when the model had it and why it left.</p>
  if (!hits) return <p aria-busy="true">Searching…</p>
  const isIn = ({ runs }: Hit): boolean => runs.at(-1)?.last === timeline.next
  const [staying, gone] = [hits.filter(isIn), hits.filter((hit) => !isIn(hit))]
  const shown = address.hits === 'in' ? staying : address.hits === 'gone' ? gone : hits
  const choice = (name: string | undefined, label: string): VNode => (
    <Link to={{ hits: name }} current={address.hits === name}>
      {label}
    </Link>
  )
  if (hits.length === 0) return <p role="status">Nothing in this session holds it.</p>
  return (
    <>
      <p role="status" class="choices">
        {choice(undefined, count(hits.length, 'hit'))} {choice('in', `${figure(staying.length)} still in view`)}{' '}
        {choice('gone', `${figure(gone.length)} gone`)}
      </p>
      <Paged
        key={`${address.hits} ${address.q}`}
        items={shown}
        ends={[25, 5]}
        focus={shown.findIndex(({ versions }) => timeline.entry(versions[0] as EntryId).key === address.at)}
      >
        {(hit) => <Result key={hit.versions[0]} hit={hit} pattern={pattern} />}
      </Paged>
    </>
  )
}
