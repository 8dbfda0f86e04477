// What the model saw at one step, and what it answered.
import type { VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { groupName, groupsOf } from '../model/filling.js'
import { count } from '../model/format.js'
import { textHolding } from '../model/text.js'
import { entriesOf } from '../model/timeline.js'
import { Fold, Rows } from './rows.js'
import { Link, useView } from './view.js'

/** The entry in focus, if this request does not hold it: the last of its versions that has what is searched for. */
function Absent(): VNode | null {
  const { timeline, address, step, messages, pattern } = useView()
  const { reply } = step.frame
  const held = [...entriesOf(step.header), ...messages, ...(reply === undefined ? [] : [reply])]
  if (address.at === undefined || held.some((id) => timeline.entry(id).key === address.at)) return null
  const id = timeline.report.entries.findLastIndex(
    (entry) => entry.key === address.at && (pattern ? textHolding(entry, pattern) !== undefined : !entry.shortened),
  )
  if (id < 0) return null
  return (
    <div class="absent">
      <h3>Not in this request</h3>
      <Rows ids={[id]} />
    </div>
  )
}

export function Request(): VNode {
  const { timeline, address, step, messages } = useView()
  const { header, frame } = step
  const { only } = address
  const filter = useRef<HTMLParagraphElement>(null)
  // On a phone the list lies below the share that was tapped.
  useLayoutEffect(() => void filter.current?.scrollIntoView({ block: 'nearest' }), [only])
  if (only !== undefined) {
    const ids = [...entriesOf(header), ...messages].filter((id) => groupsOf(timeline.entry(id)).includes(only))
    return (
      <>
        <p ref={filter} class="filter">
          Only <b>{groupName(only)}</b>: {count(ids.length, 'row')}. <Link to={{ only: undefined }}>Show all</Link>
        </p>
        <Rows ids={ids} />
      </>
    )
  }
  return (
    <>
      <Absent />
      <Rows ids={header.system} />
      {header.tools.length > 0 && (
        <Fold
          name="tools"
          label={`${count(header.tools.length, 'tool definition')}, ${count(header.toolTokens, 'token')}`}
          unfolded={address.at?.startsWith('tool:') ?? false}
        >
          {() => <Rows ids={header.tools} />}
        </Fold>
      )}
      <Rows ids={messages} />
      {frame.reply !== undefined && (
        <>
          <h3>Its reply</h3>
          <Rows ids={[frame.reply]} />
        </>
      )}
    </>
  )
}
