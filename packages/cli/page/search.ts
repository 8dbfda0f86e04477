import type { Entry } from '../src/inspect/report.js'
import { button, type Child, figure, html } from './dom.js'
import { frameName, lastFrame, report, type Select, surfaces } from './session.js'

const MOST_HITS = 50
const AROUND = 50

/** A message that holds the text, in any of its versions, and the runs of frames that showed it. */
interface Hit {
  readonly entry: Entry
  readonly snippet: readonly Child[]
  readonly runs: { first: number; last: number }[]
}

function snippetOf({ parts }: Entry, pattern: RegExp): Child[] | undefined {
  for (const { text } of parts) {
    const match = pattern.exec(text)
    if (!match) continue
    const end = match.index + match[0].length
    return [
      text.slice(Math.max(0, match.index - AROUND), match.index),
      html('mark', {}, [match[0]]),
      text.slice(end, end + AROUND),
    ]
  }
  return undefined
}

function find(query: string): Hit[] {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i')
  const [byOrigin, bySeq] = [new Map<number, Hit>(), new Map<number, Hit>()]
  for (const entry of report.entries) {
    const snippet = snippetOf(entry, pattern)
    if (!snippet) continue
    const hit = byOrigin.get(entry.origin) ?? { entry, snippet, runs: [] }
    byOrigin.set(entry.origin, hit)
    bySeq.set(entry.seq, hit)
  }
  for (const [frame, seqs] of surfaces()) {
    for (const seq of seqs) {
      const runs = bySeq.get(seq)?.runs
      const run = runs?.at(-1)
      if (run?.last === frame - 1) run.last = frame
      else runs?.push({ first: frame, last: frame })
    }
  }
  return [...byOrigin.values()]
}

function visibilityOf({ entry: { origin }, runs }: Hit, select: Select): Child[] {
  const link = (frame: number): Child => button(frameName(frame), () => select(frame, origin))
  if (runs.length === 0) return ['It left before any request held it.']
  return runs.flatMap(({ first, last }) => {
    if (last === lastFrame) return ['In view since ', link(first), ', and still is. ']
    const causes = report.passes.filter(({ frame, outcome }) => frame === last + 1 && outcome === 'committed')
    const why = causes.map(({ trigger, reason }) => `${trigger}: ${reason}`).join('; ')
    return [
      'In view from ',
      link(first),
      ' to ',
      link(last),
      '. Left the surface before ',
      link(last + 1),
      why && ` (${why})`,
      '. ',
    ]
  })
}

/** Finds a text anywhere in the log, and says when it left the surface. */
export function search(select: Select): HTMLElement {
  const input = html('input', {
    type: 'search',
    placeholder: 'Any text, path or name (press /)',
    'aria-label': 'Search the whole log',
  })
  const status = html('p', { role: 'status' })
  const list = html('ol')
  input.addEventListener('input', () => {
    const hits = input.value.trim() ? find(input.value) : undefined
    const inView = hits?.filter(({ runs }) => runs.at(-1)?.last === lastFrame).length ?? 0
    const more = hits && hits.length > MOST_HITS ? ` The first ${MOST_HITS} are listed.` : ''
    status.textContent = hits
      ? `Messages that hold it: ${figure(hits.length)}. Still in view: ${figure(inView)}.${more}`
      : ''
    list.replaceChildren(
      ...(hits ?? [])
        .slice(0, MOST_HITS)
        .map((hit) =>
          html('li', {}, [
            html('div', { class: 'snippet' }, [
              html('span', { class: `who ${hit.entry.who}` }, [hit.entry.who]),
              ...hit.snippet,
            ]),
            html('div', {}, visibilityOf(hit, select)),
          ]),
        ),
    )
  })
  document.addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target === input) return
    event.preventDefault()
    input.focus()
  })
  return html('section', { class: 'search' }, [html('h2', {}, ['When did it leave?']), input, status, list])
}
