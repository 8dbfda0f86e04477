// One request at a glance: its cache, what fills it, and its largest items.
import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { cacheUseAt } from '../model/cache.js'
import { largestOf, type Share, sharesOf } from '../model/filling.js'
import { count, figure, percent } from '../model/format.js'
import { entriesOf } from '../model/timeline.js'
import { cacheText, missText, titleOf } from '../model/wording.js'
import { Paged } from './paged.js'
import { Line } from './rows.js'
import { Link, toChange, toEntry, useView } from './view.js'

const LARGEST = 5
/** The provider's count of a request is told apart from ours if they differ by this share. */
const NOTABLE = 0.1

function Cache(): VNode {
  const { timeline, step } = useView()
  const use = cacheUseAt(timeline, step)
  const { miss } = use
  const { shadowUsage } = step.frame
  return (
    <section class="cache">
      <h3>Cache</h3>
      <p>
        {cacheText(use)} {miss && missText(miss)}{' '}
        {miss?.why === 'change' && <Link to={toChange(timeline, miss.change)}>{titleOf(miss.change)} ›</Link>}
      </p>
      {use.reported && Math.abs(use.input - step.tokens) > NOTABLE * step.tokens && (
        <p>
          <small>
            The rest of this page goes by Foldback's own count of what the log holds: {figure(step.tokens)}.
          </small>
        </p>
      )}
      {shadowUsage && (
        <p>
          The client's own request went out, with {count(shadowUsage.input, 'token')}, of which the provider read{' '}
          {figure(shadowUsage.cacheRead ?? 0)} from its cache.
        </p>
      )}
    </section>
  )
}

function Bar({ share, most }: { share: Share; most: number }): VNode {
  const { address, step } = useView()
  const { group, name, tokens, calls, arguments: args } = share
  const width = (size: number) => ({ width: `${(100 * size) / most}%` })
  const isChosen = address.only === group
  return (
    <Link class="share" to={{ only: isChosen ? undefined : group, view: undefined, at: undefined }} current={isChosen}>
      <span class="name">
        {name} {calls > 0 && <small>{count(calls, 'call')}</small>}
      </span>
      <span class="bar">
        <i class="kind-3" style={width(args)} />
        <i class={group.startsWith('tool:') ? 'result' : group} style={width(tokens - args)} />
      </span>
      <span class="size">{figure(tokens)}</span>
      <small class="size">{percent(tokens, step.tokens)}</small>
    </Link>
  )
}

export function StepPanel(): VNode {
  const { timeline, step, messages } = useView()
  const [shares, largest] = useMemo(
    () =>
      [
        sharesOf(timeline, step, messages),
        largestOf(timeline, [...entriesOf(step.header), ...messages], LARGEST),
      ] as const,
    [timeline, step, messages],
  )
  const { window } = step.header
  return (
    <>
      <Cache />
      <section class="filling">
        <h3>
          What fills the window{' '}
          <small>
            {count(step.tokens, 'token')}
            {window && `, ${percent(step.tokens, window)} of ${figure(window)}`}
          </small>
        </h3>
        <Paged items={shares} ends={[10, 0]}>
          {(share) => <Bar key={share.group} share={share} most={shares[0]?.tokens ?? 1} />}
        </Paged>
      </section>
      <section class="largest">
        <h3>Largest items</h3>
        {largest.map((id) => (
          <Link key={id} class="line" to={toEntry(step.index, timeline.entry(id).key)}>
            <Line entry={timeline.entry(id)} />
          </Link>
        ))}
      </section>
    </>
  )
}
