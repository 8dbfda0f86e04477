import './page.css'
import { chart } from './chart.js'
import { figure, html } from './dom.js'
import { passes } from './passes.js'
import { search } from './search.js'
import { lastFrame, report, type Select } from './session.js'
import { surface } from './surface.js'

const select: Select = (frame, origin) => {
  tokens.show(frame)
  messages.show(frame, origin)
}
const tokens = chart(select)
const messages = surface()
const facts = [report.model, `${figure(lastFrame)} steps`, `counted in ${report.encoding}`].filter(Boolean).join(' · ')

document.title = `${report.session} · Foldback`
document.body.append(
  html('header', {}, [html('h1', {}, [report.session]), html('span', {}, [facts])]),
  html('main', {}, [
    tokens.element,
    html('div', { class: 'side' }, [search(select), passes(select)]),
    messages.element,
  ]),
)
select(lastFrame)
