import type { Pass } from '../src/inspect/report.js'
import { button, figure, html } from './dom.js'
import { frameName, report, type Select } from './session.js'

function costOf({ rewritten, summary: { calls, input, output } }: Pass): string {
  const usage = input + output > 0 ? ` (${figure(input)} in, ${figure(output)} out)` : ''
  const model = calls === 0 ? 'no model call' : `${calls} model call${calls === 1 ? '' : 's'}${usage}`
  return `${model}, ${figure(rewritten)} tokens to cache anew`
}

/** Every compaction, with why it ran and what it saved and cost. */
export function passes(select: Select): HTMLElement {
  const items = report.passes.map((pass) => {
    const { frame, trigger, outcome, reason, saved } = pass
    return html('li', {}, [
      html('div', { class: 'head' }, [
        button(`Before ${frameName(frame)}`, () => select(frame)),
        html('span', {}, [
          `${trigger}, `,
          html('span', { class: outcome === 'committed' ? 'good' : 'bad' }, [outcome]),
        ]),
        html('b', {}, [saved < 0 ? `${figure(-saved)} restored` : `${figure(saved)} saved`]),
      ]),
      html('div', {}, [reason]),
      html('small', {}, [`Cost: ${costOf(pass)}`]),
    ])
  })
  return html('section', { class: 'passes' }, [
    html('h2', {}, ['Compactions ', html('small', {}, [figure(items.length)])]),
    items.length > 0 ? html('ol', {}, items) : html('p', {}, ['None has run: the model has seen everything.']),
  ])
}
