// The bar that stays in view: the step, and the search.
import type { VNode } from 'preact'
import { adjust, go } from '../address.js'
import { figure } from '../model/format.js'
import { Link, toStep, useView } from './view.js'

export function Controls({ isLive }: { isLive: boolean }): VNode {
  const { timeline, step, address } = useView()
  const { index } = step
  const choose = (wanted: number): void => go(toStep(timeline.step(wanted).index))
  return (
    <nav class="controls" aria-label="Step and search">
      <div class="stepper">
        <button type="button" aria-label="Previous step" disabled={index === 0} onClick={() => choose(index - 1)}>
          ‹
        </button>
        <label>
          Step{' '}
          <input
            type="number"
            min={1}
            max={timeline.next + 1}
            value={index + 1}
            onInput={({ currentTarget: { valueAsNumber } }) =>
              valueAsNumber >= 1 && adjust(toStep(timeline.step(Math.floor(valueAsNumber) - 1).index))
            }
          />{' '}
          {index === timeline.next ? '(next)' : `of ${figure(timeline.next)}`}
        </label>
        <button
          type="button"
          aria-label="Next step"
          disabled={index === timeline.next}
          onClick={() => choose(index + 1)}
        >
          ›
        </button>
        <input
          type="range"
          aria-label="Step"
          aria-valuetext={timeline.nameOf(index)}
          max={timeline.next}
          value={index}
          onInput={({ currentTarget }) => adjust(toStep(currentTarget.valueAsNumber))}
        />
        {isLive && address.step !== undefined && (
          <Link to={{ step: undefined, at: undefined, pass: undefined }}>Follow</Link>
        )}
      </div>
      <input
        type="search"
        aria-label="Search all that the model saw"
        placeholder="Search all that the model saw"
        value={address.q ?? ''}
        // The first letter starts a new view, so that Back leaves the search.
        onInput={({ currentTarget: { value } }) =>
          (address.q ? adjust : go)({ q: value, panel: value ? 'search' : undefined, at: undefined })
        }
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.isComposing) return
          event.preventDefault()
          event.currentTarget.blur()
          document.querySelector<HTMLElement>('.hit .snippet')?.click()
        }}
      />
    </nav>
  )
}
