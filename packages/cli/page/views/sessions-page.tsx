// The gateway's sessions, each with its forks and sub-agents under it.
import type { VNode } from 'preact'
import { useEffect } from 'preact/hooks'
import type { Listed, Savings } from '../../src/inspect/report.js'
import { hrefOf } from '../address.js'
import { useListing } from '../live.js'
import { count, duration, figure, sum } from '../model/format.js'
import { byLineage, keyOf, type Placed } from '../model/lineage.js'
import { difference, RELATIONS, savingsText } from '../model/wording.js'

const DEEPEST = 4

/** Those of the live sessions together, and those of the shadows, which must not be mixed. */
function totalSavings(sessions: readonly Listed[]): Savings[] {
  return [false, true].flatMap((shadow) => {
    const all = sessions.flatMap(({ totals }) => (totals?.savings?.shadow === shadow ? totals.savings : []))
    const total = (key: 'inputTokens' | 'cost'): Savings['cost'] => ({
      with: sum(all.map((each) => each[key].with)),
      without: sum(all.map((each) => each[key].without)),
    })
    return all.length > 0 ? [{ shadow, inputTokens: total('inputTokens'), cost: total('cost') }] : []
  })
}

function SessionRow({ session, depth }: Placed): VNode {
  const { id, tenant, labels = {}, parent, updatedAt, totals } = session
  const { title, model, savings } = totals ?? {}
  const facts = [
    title && id,
    parent && depth === 0 && `${RELATIONS[parent.relation]} ${parent.id}`,
    model,
    tenant && `tenant ${tenant}`,
    ...Object.entries(labels).map(([key, value]) => `${key}=${value}`),
  ]
  return (
    <tr>
      <td style={{ paddingLeft: `${Math.min(depth, DEEPEST) * 20}px` }}>
        <div class="named">
          {parent && <span class="badge">{parent.relation}</span>}
          {savings?.shadow && <span class="badge">shadow</span>}
          <a href={hrefOf({ tenant, session: id })}>{title || id}</a>
        </div>
        <small class="named">{facts.filter(Boolean).join(' · ')}</small>
      </td>
      <td>{totals ? figure(totals.steps) : '…'}</td>
      <td class="wide">{totals && figure(totals.compactions)}</td>
      <td class={savings && savings.cost.with < savings.cost.without ? 'good' : undefined}>
        {savings && difference(savings.cost)}
        {savings && <small class="named">{count(Math.abs(savings.cost.with - savings.cost.without), 'token')}</small>}
      </td>
      <td class="wide">{duration(Date.now() - updatedAt)} ago</td>
    </tr>
  )
}

export function SessionsPage({ cursor }: { cursor: string | undefined }): VNode {
  const { value, trouble } = useListing(cursor)
  const sessions = value?.sessions ?? []
  useEffect(() => {
    document.title = 'Sessions · Foldback'
  }, [])
  return (
    <>
      <header class="title">
        <h1>Foldback</h1>
        {value && (
          <span class="facts">
            {count(sessions.length, 'session')}
            {(cursor || value.cursor) && ' on this page'}
          </span>
        )}
        <span role="status" class={trouble ? 'bad' : 'live'}>
          {trouble ?? 'live'}
        </span>
        {totalSavings(sessions).map((savings) => (
          <p class="savings">{savingsText(savings)}</p>
        ))}
      </header>
      <main class="card sessions">
        {value && sessions.length === 0 && (
          <p>No session yet. Each conversation that goes through the gateway appears here.</p>
        )}
        {sessions.length > 0 && (
          <table>
            <thead>
              <tr>
                <th>Session</th>
                <th>Steps</th>
                <th class="wide">Compactions</th>
                <th>Net cost</th>
                <th class="wide">Last event</th>
              </tr>
            </thead>
            <tbody>
              {byLineage(sessions).map((placed) => (
                <SessionRow key={keyOf(placed.session)} {...placed} />
              ))}
            </tbody>
          </table>
        )}
        <p class="choices">
          {cursor && <a href="#sessions">‹ Newest</a>}{' '}
          {value?.cursor && <a href={hrefOf({ older: value.cursor })}>Older ›</a>}
        </p>
      </main>
    </>
  )
}
