import type { Outcome } from '#core'
import { isWithin } from './paths.js'
import { readScript } from './script.js'

/** A script may succeed though one of its commands found nothing. */
const NOT_FOUND = /no such file|cannot (?:open|access|stat)|^fatal:/i

/** The paths that a successful call shows to be there when it ends, and so the folders above them too. */
export function pathsShownToExist({ effects, shown }: Outcome): string[] {
  const hasRun = effects.some(({ kind }) => kind === 'run')
  // A file that is only shown may hold such words itself.
  const complaints = hasRun || shown?.lines.length === 1 ? shown?.lines : undefined
  if (complaints?.some((line) => NOT_FOUND.test(line))) return []
  let present: string[] = []
  for (const effect of effects) {
    if (effect.kind === 'run') present.push(...readScript(effect.command, effect.cwd).present)
    else if (effect.kind === 'delete') present = present.filter((path) => !isWithin(path, effect.path))
    // A script's text tells the order of its changes, and a read in it may have failed unnoticed.
    else if (!hasRun) present.push(effect.path)
  }
  return present
}
