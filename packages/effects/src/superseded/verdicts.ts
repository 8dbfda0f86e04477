import type { Effect, FileEffect, LineRange } from '#core'
import { isOffloaded } from '#core'
import type { Deed } from './completed-calls.js'
import { Account, without } from './remaining-lines.js'

export type Read = Extract<Effect, { kind: 'read' }>

/** What a later call did to one file. */
export interface Touch {
  readonly deed: Deed
  readonly effect: FileEffect
}

export interface Verdict {
  readonly fresh: Deed
  readonly reason: 're-read' | 'edited' | 're-run'
  /** The path, or the command. */
  readonly subject: string
  readonly safeToDrop: boolean
}

/** Whether the model will go on seeing all of a deed, so that an older one may be dropped in its favour. */
export type Lasts = (deed: Deed) => boolean

/** The lines of a read that later reads have not yet gone over. */
class Coverage {
  #open: readonly LineRange[] | undefined
  #wholeUpTo = 0

  constructor(readonly read: Read) {
    this.#open = read.lines && [read.lines]
  }

  add({ path, lines, whole }: Read): void {
    if (path !== this.read.path || !lines) return
    this.#open &&= without(this.#open, lines)
    if (whole) this.#wholeUpTo = Math.max(this.#wholeUpTo, lines.to)
  }

  /** Where numbers cannot decide, because the range is unknown or the file has shrunk, the text itself must. */
  isComplete(textSettled: boolean): boolean {
    const { lines, whole } = this.read
    if (!lines) return textSettled
    return this.#open?.length === 0 || (lines.from <= this.#wholeUpTo && (whole === true || textSettled))
  }
}

/** Judges a result that shows files, by what was later done to them, oldest first. */
export function judgeRead(
  stale: Deed,
  reads: readonly Read[],
  later: readonly Touch[],
  lasts: Lasts,
): Verdict | undefined {
  const account = stale.shown && new Account(stale.shown)
  const coverages = reads.map((read) => new Coverage(read))
  let outdated: Verdict | undefined
  for (const { deed, effect } of later) {
    if (effect.kind === 'read') {
      if (deed.shown && lasts(deed)) account?.shownAgain(deed.shown)
      for (const coverage of coverages) coverage.add(effect)
      if (!coverages.every((coverage) => coverage.isComplete(account?.settled ?? false))) continue
    } else if (effect.kind === 'edit') {
      for (const text of effect.removed ?? []) account?.replaced(text)
    }
    // The new text of a rewritten file is in the call. A deleted file may have been read in order to be moved.
    const rewrites = effect.kind === 'write' && stale.effects.length === 1 && lasts(deed) && !isOffloaded(deed.call)
    if (rewrites) account?.allReplaced()
    const safeToDrop = (rewrites || effect.kind === 'read') && account?.settled === true
    const reason = effect.kind === 'read' ? 're-read' : 'edited'
    const verdict: Verdict = { fresh: deed, reason, subject: effect.path, safeToDrop }
    if (safeToDrop) return verdict
    outdated ??= verdict
  }
  return outdated
}

/** Judges a command's output by the later runs of that command, oldest first. */
export function judgeRun(stale: Deed, command: string, later: readonly Deed[], lasts: Lasts): Verdict | undefined {
  const account = stale.shown && new Account(stale.shown)
  // After an edit, the same command may show another part of a file.
  const showsFiles = stale.effects.some(({ kind }) => kind === 'read')
  let outdated: Verdict | undefined
  for (const fresh of later) {
    // A run that failed may never have started, so it replaces nothing that it does not repeat.
    if (fresh.status === 'failed' && stale.status === 'ok') continue
    if (fresh.shown && lasts(fresh)) {
      account?.shownAgain(fresh.shown)
      if (fresh.status === 'ok' && !fresh.shown.truncated && !showsFiles) account?.allReplaced()
      if (account?.settled) return { fresh, reason: 're-run', subject: command, safeToDrop: true }
    }
    outdated ??= { fresh, reason: 're-run', subject: command, safeToDrop: false }
  }
  return outdated
}
