// A log with a catalogue keeps 0.1.0 away by itself. One that was written for 0.1.0 knows nothing of later formats, so
// there the fence is an event, which 0.1.0 cannot fold.

import { type Event, type NewEvent, stamp } from '../model/events.js'
import { FENCE, isFence, isFormat1 } from '../model/format-1.js'
import { type Projection, projected, type SessionState } from '../surface/state.js'
import { freeze } from './replay.js'

type Standing = 'format-1' | 'unfenced' | 'fenced'

function after(standing: Standing, event: NewEvent): Standing {
  if (isFence(event)) return 'fenced'
  return standing === 'format-1' && !isFormat1(event) ? 'unfenced' : standing
}

/** A session has it only if its log needs the event. */
export const fencing: Projection<Standing> = { name: 'core/fence', version: 1, initial: 'format-1', apply: after }

/** The batch, with the fence if that is now due. It goes last, so that it moves no seq that the batch names. */
export function fenced(state: SessionState, events: readonly Event[]): readonly Event[] {
  if (events.reduce(after, projected(state, fencing)) !== 'unfenced') return events
  return [...events, ...stamp([FENCE], state.head + events.length, Date.now()).map(freeze)]
}
