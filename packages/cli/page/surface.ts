import type { Entry, Part } from '../src/inspect/report.js'
import { type Child, disclosure, figure, html } from './dom.js'
import { entriesAt, frameName, report, surfaceAt, totalOf } from './session.js'

function partsOf(parts: readonly Part[]): Child[] {
  return parts.flatMap(({ label, text, image }) => [
    label !== undefined && html('div', { class: 'label' }, [label]),
    image !== undefined && html('img', { src: image, alt: 'A picture from the conversation' }),
    text !== '' && html('pre', {}, [text]),
  ])
}

function line(who: string, parts: readonly Part[], tokens: number, note?: string): Child[] {
  const gist = parts.map(({ label = '', text }) => `${label} ${text.slice(0, 200)}`).join(' ')
  return [
    html('span', { class: `who ${who}` }, [who]),
    note && html('span', { class: 'note' }, [note]),
    html('span', { class: 'gist' }, [gist.slice(0, 240)]),
    html('span', { class: 'size' }, [figure(tokens)]),
  ]
}

/** A message. A placeholder opens to its original, and a checkpoint to the messages behind it, to any depth. */
function row({ seq, origin, who, parts, tokens, behind }: Entry): HTMLElement {
  const [original] = seq === origin ? [] : entriesAt([origin])
  const hidden = behind ?? original?.behind
  return disclosure(
    { class: 'message', 'data-origin': origin },
    line(who, parts, tokens, original && 'shortened'),
    () => [
      original &&
        disclosure({ class: 'more' }, [`The original: event ${origin}, ${figure(original.tokens)} tokens`], () =>
          partsOf(original.parts),
        ),
      hidden &&
        disclosure({ class: 'more' }, [`The ${figure(hidden.length)} messages behind it`], () =>
          entriesAt(hidden).map(row),
        ),
      ...partsOf(parts),
    ],
  )
}

/** What the model saw at one step, and what it answered. */
export function surface(): { element: HTMLElement; show(frame: number, origin?: number): void } {
  const element = html('section', { class: 'surface' })
  return {
    element,
    show(index, origin) {
      const frame = report.frames[index]
      if (!frame) return
      const entries = surfaceAt(index)
      const header = report.headers[frame.header] ?? []
      const [reply] = entriesAt(frame.reply === undefined ? [] : [frame.reply])
      const title = reply ? `What the model saw at ${frameName(index)}` : 'What the model will see next'
      const size = `${figure(totalOf(frame))} tokens in ${figure(entries.length)} messages`
      element.replaceChildren(
        html('h2', {}, [`${title} `, html('small', {}, [size])]),
        html('div', {}, [
          header.length > 0 &&
            disclosure({ class: 'message' }, line('system', header, frame.tokens[0] ?? 0), () => partsOf(header)),
          ...entries.map(row),
          reply && html('h3', {}, ['Its reply']),
          reply && row(reply),
        ]),
      )
      const wanted = element.querySelector<HTMLDetailsElement>(`[data-origin="${origin}"]`)
      if (wanted) wanted.open = true
      wanted?.querySelector('summary')?.focus()
    },
  }
}
