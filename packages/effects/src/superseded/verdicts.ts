import { type Effect, type FileEffect, isOffloaded, type LineRange } from '#core'
import type { CompletedCall } from './completed-calls.js'
import { RemainingLines, without } from './remaining-lines.js'

export type Read = Extract<Effect, { kind: 'read' }>

/** What a later call did to one file. */
export interface FileUse {
  readonly completed: CompletedCall
  readonly effect: FileEffect
}

export interface Verdict {
  readonly fresh: CompletedCall
  readonly reason: 're-read' | 'edited' | 're-run'
  /** The path, or the command. */
  readonly subject: string
  readonly safeToDrop: boolean
}

/** Whether the model will go on seeing all of a call, so that an older one may be dropped in its favour. */
export type StaysWhole = (completed: CompletedCall) => boolean

/** The lines of a read that later reads have not yet shown again. */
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

  /** Line numbers decide. If the range is unknown or the file has shrunk, all its text must have been shown or replaced. */
  isComplete(textReplaced: boolean): boolean {
    const { lines, whole } = this.read
    if (!lines) return textReplaced
    return this.#open?.length === 0 || (lines.from <= this.#wholeUpTo && (whole === true || textReplaced))
  }
}

/** Judges a result that shows files, by what was later done to them, oldest first. */
export function judgeRead(
  stale: CompletedCall,
  reads: readonly Read[],
  later: readonly FileUse[],
  staysWhole: StaysWhole,
): Verdict | undefined {
  const remaining = stale.shown && new RemainingLines(stale.shown)
  const coverages = reads.map((read) => new Coverage(read))
  let outdated: Verdict | undefined
  for (const { completed, effect } of later) {
    if (effect.kind === 'read') {
      if (completed.shown && staysWhole(completed)) remaining?.shownAgain(completed.shown)
      for (const coverage of coverages) coverage.add(effect)
      if (!coverages.every((coverage) => coverage.isComplete(remaining?.isEmpty ?? false))) continue
    } else if (effect.kind === 'edit') {
      for (const text of effect.removed ?? []) remaining?.replaced(text)
    }
    // The new text of a rewritten file is in the call. A deleted file may have been read in order to be moved.
    const rewrites =
      effect.kind === 'write' && stale.effects.length === 1 && staysWhole(completed) && !isOffloaded(completed.call)
    if (rewrites) remaining?.allReplaced()
    const safeToDrop = (rewrites || effect.kind === 'read') && remaining?.isEmpty === true
    const reason = effect.kind === 'read' ? 're-read' : 'edited'
    const verdict: Verdict = { fresh: completed, reason, subject: effect.path, safeToDrop }
    if (safeToDrop) return verdict
    outdated ??= verdict
  }
  return outdated
}

/** Judges a command's output by the later runs of that command, oldest first. */
export function judgeRun(
  stale: CompletedCall,
  command: string,
  later: readonly CompletedCall[],
  staysWhole: StaysWhole,
): Verdict | undefined {
  const remaining = stale.shown && new RemainingLines(stale.shown)
  // After an edit, the same command may show another part of a file.
  const showsFiles = stale.effects.some(({ kind }) => kind === 'read')
  let outdated: Verdict | undefined
  for (const fresh of later) {
    // A run that failed may never have started, so it replaces nothing that it does not repeat.
    if (fresh.status === 'failed' && stale.status === 'ok') continue
    if (fresh.shown && staysWhole(fresh)) {
      remaining?.shownAgain(fresh.shown)
      if (fresh.status === 'ok' && !fresh.shown.truncated && !showsFiles) remaining?.allReplaced()
      if (remaining?.isEmpty) return { fresh, reason: 're-run', subject: command, safeToDrop: true }
    }
    outdated ??= { fresh, reason: 're-run', subject: command, safeToDrop: false }
  }
  return outdated
}
