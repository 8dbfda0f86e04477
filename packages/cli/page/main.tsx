import './page.css'
import { render, type VNode } from 'preact'
import type { Report } from '../src/inspect/report.js'
import { type Address, useAddress } from './address.js'
import { useReport } from './live.js'
import { keyOf } from './model/lineage.js'
import { SessionPage } from './views/session-page.js'
import { SessionsPage } from './views/sessions-page.js'

/** A file holds its one report. The gateway's page has none, and asks for them. */
const stored: Report | null = JSON.parse(document.getElementById('report')?.textContent ?? 'null')

function LiveSession({ address, id }: { address: Address; id: string }): VNode {
  const { value, trouble } = useReport(id, address.tenant)
  if (value) return <SessionPage report={value} address={address} live={{ trouble }} />
  return (
    <header class="title">
      <a href="#sessions">‹ Sessions</a>
      <p role="status">{trouble ?? 'Reading the session…'}</p>
    </header>
  )
}

function Page(): VNode {
  const address = useAddress()
  const { session: id, tenant, older } = address
  if (stored) return <SessionPage report={stored} address={address} />
  if (id === undefined) return <SessionsPage key={older} cursor={older} />
  return <LiveSession key={keyOf({ id, tenant })} address={address} id={id} />
}

// A cookie has the link's token by now, so an address that is copied from here holds no secret.
if (!stored) history.replaceState(null, '', location.pathname + location.hash)
render(<Page />, document.getElementById('page') as HTMLElement)
