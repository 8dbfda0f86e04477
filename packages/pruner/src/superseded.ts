import { type Lookup, offload, type Prune, type Pruner } from '#core'
import { type Superseded, supersededOnSurface } from '#effects'
import { select } from './selection.js'
import type { Strategy } from './strategy.js'

/** A note need not name the file or the command, since the call that does stays just above it. */
const NOTES: Readonly<Record<Superseded['reason'], string>> = {
  're-read': '[Superseded: read again below]',
  edited: '[Superseded: the file is rewritten below]',
  're-run': '[Superseded: run again below]',
}

/** Drops the results that later ones have outdated, where no line is lost by it. */
export function supersededPruner(name: string, strategy: Strategy, lookup: Lookup): Pruner {
  const pruner: Pruner = {
    name,
    prune(view) {
      const selected = new Set(select(strategy, view).map(({ node }) => node.origin))
      if (selected.size === 0) return []
      // The fresh result must still be whole when the pass ends, in whatever order the plugins were installed.
      const pruners = lookup.all('pruner')
      const coming = pruners.slice(pruners.indexOf(pruner) + 1).flatMap((later) => later.prune(view))
      const shrinking = new Set(coming.map(({ origin }) => origin))
      return supersededOnSurface(view.state, { rules: lookup.all('toolRule'), shrinking })
        .filter(({ stale, safeToDrop }) => safeToDrop && selected.has(stale.origin))
        .flatMap(({ stale, reason }): Prune[] => {
          const message = offload(stale, { text: { head: 0, tail: 0 }, gist: NOTES[reason], media: true })
          return message ? [{ origin: stale.origin, strategy: name, message }] : []
        })
    },
  }
  return pruner
}
