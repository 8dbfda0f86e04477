// What keeps a redacted text from coming back, through work that was under way or through a new linked session.
import type { Abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import { isRedactedSince, type SessionState } from '../surface/state.js'
import type { Session } from './session.js'

/** Fails if what was made from the state at `head` may hold a text that has been redacted since. */
export function checkUnredacted({ id, state }: Pick<Session, 'id' | 'state'>, head: number): void {
  if (isRedactedSince(state, head))
    throw new FoldbackError('history-changed', `a text was redacted from session "${id}" meanwhile; try again`)
}

/** Makes a new session erase what was redacted from the one that it comes from. */
export async function inheritRedactions(
  session: Session,
  parent: { readonly id: string; readonly state: SessionState },
  { signal }: Abortable,
): Promise<void> {
  const { redactions } = parent.state
  if (!redactions) return
  await session.transact(
    ({ nodes, redactions: own = [] }) =>
      redactions
        // One that has messages of its own is redacted in its turn. Until then, its host's history must still match it.
        .filter(() => nodes.length === 0)
        .filter(({ recognizer }) => !own.some((each) => each.recognizer?.salt === recognizer?.salt))
        .map((data) => ({
          type: 'surface/redact',
          data: { ...data, places: 0, events: 0, from: parent.id },
        })),
    { signal },
  )
}
