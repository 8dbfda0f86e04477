import { isDeepStrictEqual } from 'node:util'
import type { Abortable } from '../base/waiting.js'
import type { Eraser } from '../erase/eraser.js'
import { type Catalogue, everyMatch } from '../log/catalogue.js'
import { type LabelChanges, type Labels, MAX_LABEL_LENGTH, type SessionName, sessionKey } from '../model/names.js'
import type { Session } from './session.js'

/** What each session in memory was last opened with. A server gives the same labels with every request. */
const lastGiven = new WeakMap<Session, Labels>()

/** Whether opening the session with these labels has nothing to write. */
export function hasLabels(session: Session | undefined, labels: Labels): boolean {
  return Object.keys(labels).length === 0 || isDeepStrictEqual(session && lastGiven.get(session), { ...labels })
}

export function rememberLabels(session: Session, labels: Labels): void {
  lastGiven.set(session, { ...labels })
}

/** Labels as they may be stored. One whose key holds a text to erase is left out, unless it is being removed. */
export async function erasedLabels<Given extends LabelChanges>(
  eraser: Eraser,
  labels: Given,
  options: Abortable,
): Promise<Given> {
  const erased: Record<string, string | null> = {}
  for (const [key, value] of Object.entries(labels)) {
    const left = value === null ? null : (await eraser.foreign({ [key]: value }, options))[key]
    if (left !== undefined) erased[key] = left?.slice(0, MAX_LABEL_LENGTH).toWellFormed() ?? null
  }
  return erased as Given
}

/** Changes the labels of a session and of those linked to it. False if there is no such session. */
export async function relabel(
  catalogue: Catalogue,
  name: SessionName,
  changes: LabelChanges,
  options: Abortable,
): Promise<boolean> {
  if (!(await catalogue.label(sessionKey(name), changes, options))) return false
  for await (const child of everyMatch(catalogue, { tenant: name.tenant ?? null, parent: name.id }, options)) {
    const differs = Object.entries(changes).some(([key, value]) => (child.labels?.[key] ?? null) !== value)
    if (child.parent?.relation === 'link' && differs) await catalogue.label(sessionKey(child), changes, options)
  }
  return true
}
