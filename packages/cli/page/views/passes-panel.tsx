// Every pass, undo and rewind, the newest first.
import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks'
import type { Change, EntryId, Pass } from '../../src/inspect/report.js'
import { count, figure, sum } from '../model/format.js'
import type { Timeline } from '../model/timeline.js'
import { causeOf, costOf, outcomeOf, ruleName, savingOf, titleOf } from '../model/wording.js'
import { Paged } from './paged.js'
import { Fold, Line } from './rows.js'
import { Link, toChange, toEntry, useView } from './view.js'

function Group({
  pass,
  name,
  label,
  ids,
}: {
  pass: Pass
  name: string
  label: string
  ids: readonly EntryId[]
}): VNode {
  const { timeline } = useView()
  const step = timeline.stepAfter(pass)
  return (
    <Fold name={`${pass.seq}:${name}`} label={label}>
      {() => (
        <Paged items={ids} ends={[30, 0]}>
          {(id) => (
            <Link key={id} class="line" to={{ ...toEntry(step, timeline.entry(id).key), pass: `${pass.seq}` }}>
              <Line entry={timeline.entry(id)} />
            </Link>
          )}
        </Paged>
      )}
    </Fold>
  )
}

/** The copies that a pass made, by what made them. */
function shortenedIn(timeline: Timeline, { made }: Pass): [by: string, ids: EntryId[]][] {
  const by = (id: EntryId): string | undefined => timeline.entry(id).shortened?.by
  return [...new Set(made.flatMap((id) => by(id) ?? []))].map((name) => [name, made.filter((id) => by(id) === name)])
}

function Details({ pass }: { pass: Pass }): VNode {
  const { timeline } = useView()
  const size = (ids: readonly EntryId[]): string =>
    `${count(ids.length, 'message')}, ${count(timeline.tokensOf(ids), 'token')}`
  const checkpoints = pass.made.filter((id) => timeline.entry(id).behind && !timeline.entry(id).shortened)
  const behind = checkpoints.flatMap((id) => timeline.entry(id).behind ?? [])
  return (
    <>
      {behind.length > 0 && <Group pass={pass} name="summarized" label={`Summarized ${size(behind)}`} ids={behind} />}
      {behind.length > 0 && (
        <Group
          pass={pass}
          name="wrote"
          label={`Wrote a checkpoint of ${count(timeline.tokensOf(checkpoints), 'token')}`}
          ids={checkpoints}
        />
      )}
      {pass.kept.map(({ rule, entries }) => (
        <Group
          key={rule}
          pass={pass}
          name={`kept:${rule}`}
          label={`Kept ${ruleName(rule)}: ${size(entries)}`}
          ids={entries}
        />
      ))}
      {shortenedIn(timeline, pass)
        .filter(([by]) => !pass.kept.some(({ rule }) => rule === by))
        .map(([by, ids]) => (
          <Group
            key={by}
            pass={pass}
            name={`by:${by}`}
            label={`Shortened ${count(ids.length, 'message')} (${by}) to ${count(timeline.tokensOf(ids), 'token')}`}
            ids={ids}
          />
        ))}
    </>
  )
}

function Verdict({ change }: { change: Change }): VNode {
  const { timeline } = useView()
  const saved = change.before - change.after
  if (change.kind === 'pass' && timeline.undoOf(change)) return <b class="bad">undone</b>
  if (saved === 0) return <b>no change</b>
  if (saved < 0) return <b>{figure(-saved)} added</b>
  return change.kind === 'pass' ? <b class="good">{figure(saved)} saved</b> : <b>{figure(saved)} taken out</b>
}

function Item({ change }: { change: Change }): VNode {
  const { timeline, address } = useView()
  const item = useRef<HTMLElement>(null)
  const isChosen = address.pass === `${change.seq}`
  useLayoutEffect(() => {
    if (isChosen) item.current?.scrollIntoView({ block: 'nearest' })
  }, [isChosen])
  const isPass = change.kind === 'pass'
  return (
    <article ref={item} class={isChosen ? 'change at' : 'change'}>
      <h3>
        <Link to={toChange(timeline, change)}>
          {titleOf(change)} before {timeline.nameOf(timeline.stepAfter(change))}
        </Link>
        <Verdict change={change} />
      </h3>
      <p>
        {isPass ? 'It ran' : 'It happened'} because {causeOf(change)}. {outcomeOf(change)}
      </p>
      <p>
        {savingOf(timeline, change)} {isPass && costOf(timeline, change)}
      </p>
      {isPass && <Details pass={change} />}
    </article>
  )
}

export function PassesPanel(): VNode {
  const { timeline, address } = useView()
  const changes = useMemo(() => timeline.changes.toReversed(), [timeline])
  const { calls } = timeline.report
  const drafts = calls.length - sum(changes.map((change) => (change.kind === 'pass' ? change.calls.length : 0)))
  return (
    <>
      {changes.length === 0 && <p>None has run: the model has seen everything.</p>}
      {drafts > 0 && <p>{count(drafts, 'call')} to a model went to a summary that no pass has used yet.</p>}
      <Paged items={changes} ends={[20, 0]} focus={changes.findIndex(({ seq }) => `${seq}` === address.pass)}>
        {(change) => <Item key={change.seq} change={change} />}
      </Paged>
    </>
  )
}
