import type { VNode } from 'preact'
import { useEffect, useMemo } from 'preact/hooks'
import type { Report } from '../../src/inspect/report.js'
import { type Address, hrefOf } from '../address.js'
import { count, figure } from '../model/format.js'
import { patternOf } from '../model/text.js'
import { Timeline } from '../model/timeline.js'
import { RELATIONS, savingsText } from '../model/wording.js'
import { Chart } from './chart.js'
import { Comparison } from './comparison.js'
import { Controls } from './controls.js'
import { KEYS, useKeys } from './keys.js'
import { PassesPanel } from './passes-panel.js'
import { Request } from './request.js'
import { SearchPanel } from './search-panel.js'
import { StepPanel } from './step-panel.js'
import { useHits } from './use-hits.js'
import { Link, useView, ViewContext } from './view.js'

interface Props {
  readonly report: Report
  readonly address: Address
  /** Set on the gateway's page. */
  readonly live?: { readonly trouble: string | undefined }
}

/** With no step in the address: the last that was answered, unless more than its reply has happened since. */
function latest(timeline: Timeline): number {
  const { frame, changes } = timeline.step(timeline.next)
  return timeline.next - (changes.length === 0 && frame.added.length <= 1 ? 1 : 0)
}

function Title({ report, address, live }: Props): VNode {
  const { id, parent, encoding, totals } = report
  const facts = [
    totals.model,
    count(totals.steps, 'step'),
    count(totals.compactions, 'compaction'),
    `counted in ${encoding}`,
  ]
  return (
    <header class="title">
      {live && <a href="#sessions">‹ Sessions</a>}
      <h1>{id}</h1>
      <span class="facts">
        {facts.filter(Boolean).join(' · ')}
        {parent && ` · ${RELATIONS[parent.relation]} `}
        {parent &&
          (live ? <a href={hrefOf({ tenant: address.tenant, session: parent.id })}>{parent.id}</a> : parent.id)}
      </span>
      {live && (
        <span role="status" class={live.trouble ? 'bad' : 'live'}>
          {live.trouble ?? 'live'}
        </span>
      )}
      {totals.savings && <p class="savings">{savingsText(totals.savings)}</p>}
    </header>
  )
}

function Side(): VNode {
  const { timeline, address, pattern } = useView()
  const hits = useHits(timeline, pattern)
  const panel = address.panel ?? (pattern ? 'search' : 'step')
  const tab = (name: string, label: string, size?: number): VNode => (
    <Link to={{ panel: name }} current={panel === name}>
      {label} {size !== undefined && <small>{figure(size)}</small>}
    </Link>
  )
  return (
    <aside class="card side">
      <nav class="tabs" aria-label="Panels">
        {tab('step', 'This step')}
        {tab('passes', 'Passes', timeline.changes.filter(({ kind }) => kind === 'pass').length)}
        {tab('search', 'Search', pattern && hits?.length)}
      </nav>
      <div class="panel" key={panel}>
        {panel === 'passes' ? <PassesPanel /> : panel === 'search' ? <SearchPanel hits={hits} /> : <StepPanel />}
      </div>
    </aside>
  )
}

function Main(): VNode {
  const { timeline, address, step, messages } = useView()
  const isCompared = address.view === 'client'
  const saw = timeline.report.totals.savings?.shadow ? 'would have seen' : 'saw'
  return (
    <section class="card request">
      <nav class="tabs" aria-label="Views">
        <Link to={{ view: undefined }} current={!isCompared}>
          <h2>
            {step.index === timeline.next
              ? 'What the model will see next'
              : `What the model ${saw} at ${timeline.nameOf(step.index)}`}
          </h2>
        </Link>
        <Link to={{ view: 'client', at: undefined }} current={isCompared}>
          {step.header.hostOwned ? 'Beside what the client sent' : 'Beside the whole history'}
        </Link>
        <small>
          {count(step.tokens, 'token')} in {count(messages.length, 'message')}
        </small>
      </nav>
      {isCompared ? <Comparison /> : <Request />}
    </section>
  )
}

export function SessionPage(props: Props): VNode {
  const { report, address, live } = props
  const timeline = useMemo(() => new Timeline(report), [report])
  const step = timeline.step(/^\d+$/.test(address.step ?? '') ? Number(address.step) - 1 : latest(timeline))
  const messages = useMemo(() => timeline.messagesAt(step.index), [timeline, step])
  const pattern = useMemo(() => patternOf(address.q ?? ''), [address.q])
  const view = { address, timeline, step, messages, pattern }
  useKeys(view)
  useEffect(() => {
    document.title = `${report.id} · Foldback`
  }, [report.id])
  return (
    <ViewContext.Provider value={view}>
      <Title {...props} />
      <Controls isLive={live !== undefined} />
      <main>
        <Chart />
        <Side />
        <Main />
      </main>
      <footer>
        {KEYS.map(([keys, what]) => (
          <span key={keys}>
            <kbd>{keys}</kbd> {what}
          </span>
        ))}
      </footer>
    </ViewContext.Provider>
  )
}
