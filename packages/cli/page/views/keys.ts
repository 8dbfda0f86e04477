import { useLayoutEffect } from 'preact/hooks'
import { adjust, go } from '../address.js'
import { toChange, toEntry, toStep, type View } from './view.js'

function moveFocus(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('.request .row > button')]
  const at = rows.indexOf(document.activeElement as HTMLElement)
  rows[at < 0 ? 0 : at + by]?.focus()
}

function followHit(by: number): void {
  const hits = [...document.querySelectorAll<HTMLElement>('.hit .snippet')]
  const at = hits.findIndex((hit) => hit.closest('.hit.at'))
  hits[at < 0 ? 0 : at + by]?.click()
}

function actionsOf({ timeline, step, messages }: View): Record<string, () => void> {
  const move = (by: number) => () => adjust(toStep(timeline.step(step.index + by).index))
  const toPass = (by: number) => () => {
    const beyond = timeline.changes.filter((change) => Math.sign(timeline.stepAfter(change) - step.index) === by)
    const change = beyond.at(by > 0 ? 0 : -1)
    if (change) go(toChange(timeline, change))
  }
  const isOnRow = document.activeElement?.matches('.row > button')
  return {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    '[': toPass(-1),
    ']': toPass(1),
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    n: () => followHit(1),
    N: () => followHit(-1),
    // Elsewhere these two scroll the page.
    ...(isOnRow && { ArrowDown: () => moveFocus(1), ArrowUp: () => moveFocus(-1) }),
    '/': () => document.querySelector<HTMLInputElement>('input[type=search]')?.select(),
    c() {
      const checkpoint = messages.map((id) => timeline.entry(id)).findLast(({ who }) => who === 'checkpoint')
      if (checkpoint) go(toEntry(step.index, checkpoint.key))
    },
  }
}

export const KEYS = [
  ['← →', 'step'],
  ['[ ]', 'pass'],
  ['j k', 'message'],
  ['c', 'checkpoint'],
  ['/', 'search'],
  ['n N', 'hit'],
] as const

export function useKeys(view: View): void {
  useLayoutEffect(() => {
    function act(event: KeyboardEvent): void {
      const { target, key, altKey, ctrlKey, metaKey } = event
      const isTyping = target instanceof HTMLInputElement && (target.type !== 'range' || key.startsWith('Arrow'))
      // Some keyboards type a bracket with AltGr or Option. Alt with an arrow is the browser's Back.
      const isShortcut = metaKey || (key.length > 1 ? altKey || ctrlKey : ctrlKey && !altKey)
      const action = isTyping || isShortcut ? undefined : actionsOf(view)[key]
      if (action) event.preventDefault()
      action?.()
    }
    addEventListener('keydown', act)
    return () => removeEventListener('keydown', act)
  }, [view])
}
