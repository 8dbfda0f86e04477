import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import type { EntryId } from '../../src/inspect/report.js'
import { compare, type Pairing } from '../model/compare.js'
import { count, figure, sum } from '../model/format.js'
import { Paged } from './paged.js'
import { Fold, Rows } from './rows.js'
import { useView } from './view.js'

function Stretch({ pairing: { kind, theirs, ours } }: { pairing: Pairing }): VNode {
  const { timeline } = useView()
  const name = `${kind}:${timeline.entry(ours[0] as EntryId).key}`
  const size = `${count(theirs.length, kind === 'same' ? 'item' : 'message')}, ${count(timeline.tokensOf(theirs), 'token')}`
  const folded = (label: string): VNode => (
    <Fold name={name} label={label}>
      {() => <Rows ids={theirs} />}
    </Fold>
  )
  if (kind === 'same') return <div class="same">{folded(`The same in both: ${size}`)}</div>
  return (
    <div class="pair">
      <div class="theirs">
        {kind === 'added' ? (
          <p>Nothing: Foldback added this.</p>
        ) : kind === 'summarized' ? (
          folded(size)
        ) : (
          <Rows ids={theirs} />
        )}
      </div>
      <div class="ours">
        <Rows ids={ours} />
      </div>
    </div>
  )
}

/** What the client sent, beside what went out. */
export function Comparison(): VNode {
  const { timeline, step, messages } = useView()
  const pairings = useMemo(() => compare(timeline, step, messages), [timeline, step, messages])
  const spared = sum(pairings.map(({ theirs, ours }) => timeline.tokensOf(theirs) - timeline.tokensOf(ours)))
  const wentOut = step.index < timeline.next && !timeline.report.totals.savings?.shadow
  return (
    <>
      <div class="pair heads">
        <h3 class="theirs">
          {step.header.hostOwned ? 'The client sent' : 'The whole history'}{' '}
          <small>{figure(step.tokens + spared)} tokens</small>
        </h3>
        <h3 class="ours">
          {wentOut ? 'Foldback sent' : 'Foldback would send'} <small>{figure(step.tokens)} tokens</small>
        </h3>
      </div>
      <Paged items={pairings} ends={[60, 40]}>
        {(pairing) => <Stretch key={timeline.entry(pairing.ours[0] as EntryId).key} pairing={pairing} />}
      </Paged>
    </>
  )
}
