// The fold from steps to what they tell of each file now: reads, writes and edits give its current lines, once each.
import {
  type Exchange,
  type FileEffect,
  isOffloaded,
  type Node,
  type Outcome,
  type OutcomeOf,
  type Step,
  textOf,
} from '#core'
import { replacementsIn, textWritten } from '#effects'
import { MOST_READ } from '../shared/horizon.js'
import { LEDGER } from '../shared/tuning.js'
import { isExcerpt, readExcerpts, type Subject } from './excerpt-text.js'
import { edited, outside, type Passage, rememberingEdits, withoutText, written } from './passages.js'

/** A result in which an excerpt could stand. */
export interface Host<S extends Step> {
  readonly step: S
  readonly result: Node
}

/** A file, or the output of one call. */
export interface KnownText<S extends Step> {
  subject: Subject
  /** The files of which it may show lines. An output that mixes several is kept up with the edits of all. */
  readonly paths: readonly string[]
  passages: Passage[]
  /** The calls that touched it, oldest first. */
  readonly hosts: Host<S>[]
}

/** The lines that each read of a call showed, if its result holds nothing else and they can be told apart. */
function viewsOf({
  effects,
  shown,
}: Outcome): { path: string; whole: boolean; from?: number | undefined; texts: readonly string[] }[] {
  const reads = effects.filter((effect) => effect.kind === 'read')
  if (!shown || shown.truncated || reads.length < effects.length) return []
  if (reads.length > 1 && reads.some(({ lines }) => !lines)) return []
  let offset = 0
  return reads.map(({ path, lines, whole = false }) => {
    const start = offset
    offset += lines ? lines.to - lines.from + 1 : shown.lines.length
    return { path, whole, from: lines?.from, texts: shown.lines.slice(start, offset) }
  })
}

class Folding<S extends Step> {
  readonly texts: KnownText<S>[] = []
  readonly #byPath = new Map<string, KnownText<S>[]>()
  readonly #byCall = new Map<string, KnownText<S>>()

  /** `hiddenChanges` has, for each file, the origin of the newest change that has left the surface. */
  constructor(
    readonly outcomeOf: OutcomeOf,
    readonly hiddenChanges: ReadonlyMap<string, number>,
  ) {}

  /** Takes in what a call wrote. */
  call(host: Host<S>, exchange: Exchange): void {
    const { effects, status } = this.outcomeOf(exchange)
    for (const effect of status === 'failed' ? [] : effects)
      if (effect.kind !== 'run' && effect.kind !== 'read') this.#change(host, exchange, effect)
  }

  /** Takes in what a result showed. */
  result(host: Host<S>, exchange: Exchange): void {
    const outcome = this.outcomeOf(exchange)
    const { origin } = host.step.first
    const { message } = host.result
    const output = { kind: outcome.status === 'failed' ? 'error' : 'output' } as const
    const paths = outcome.effects.flatMap((effect) => (effect.kind === 'read' ? effect.path : []))
    const passageOf = (texts: readonly string[], from?: number): Passage => ({
      from,
      lines: texts.map((text) => ({ text, seenAt: origin })),
    })
    const ownText = (): KnownText<S> => this.#output(exchange, output, paths, host)
    if (!isExcerpt(message) && paths.some((path) => this.#isOutdated(path, origin))) return
    if (message.blocks.some(isOffloaded)) {
      for (const { subject, passages } of readExcerpts(message, origin, output)) {
        const text = subject.kind === 'file' ? this.#file(subject.path, host) : ownText()
        if (subject.kind === 'file' && subject.changed) text.subject = subject
        this.#show(text, passages)
      }
      return
    }
    if (textOf(message).length > MOST_READ) return
    const views = outcome.status === 'ok' ? viewsOf(outcome) : []
    for (const { path, whole, from, texts } of views) {
      const file = this.#file(path, host)
      const view = rememberingEdits(passageOf(texts, from), file.passages)
      if (whole) this.#forget(file, path)
      this.#show(file, [view])
    }
    const onlyAcknowledges =
      outcome.effects.length > 0 && outcome.effects.every(({ kind }) => kind !== 'read' && kind !== 'run')
    // The ledger quotes a short output, at less than the cost of its call.
    const isQuoted = paths.length === 0 && textOf(message).length <= LEDGER.chars.answer
    if (views.length === 0 && !onlyAcknowledges && !isQuoted)
      this.#show(ownText(), [passageOf(outcome.shown?.lines ?? textOf(message).split('\n'))])
  }

  /** The text of a call's own output. That of the same call's last run is out of date, unless it showed files. */
  #output({ call }: Exchange, subject: Subject, paths: readonly string[], host: Host<S>): KnownText<S> {
    const key = `${call.name} ${call.arguments}`
    const earlier = this.#byCall.get(key)
    const text = this.#add(subject, paths, host)
    if (earlier?.paths.length === 0) earlier.passages = []
    this.#byCall.set(key, text)
    return text
  }

  #isOutdated(path: string, origin: number): boolean {
    return (this.hiddenChanges.get(path) ?? -1) > origin
  }

  #showing(path: string): KnownText<S>[] {
    return this.#byPath.get(path) ?? []
  }

  #add(subject: Subject, paths: readonly string[], host: Host<S>): KnownText<S> {
    const text = { subject, paths: [...new Set(paths)], passages: [], hosts: [host] }
    this.texts.push(text)
    for (const path of text.paths) this.#byPath.set(path, [...this.#showing(path), text])
    return text
  }

  #file(path: string, host: Host<S>): KnownText<S> {
    const file = this.#showing(path).find(({ subject }) => subject.kind === 'file')
    file?.hosts.push(host)
    return file ?? this.#add({ kind: 'file', path, changed: false }, [path], host)
  }

  #forget(file: KnownText<S>, path: string): void {
    file.subject = { kind: 'file', path, changed: false }
    file.passages = []
  }

  #show(text: KnownText<S>, views: readonly Passage[]): void {
    const fresh = views.map((view) => rememberingEdits(view, text.passages))
    for (const other of new Set(text.paths.flatMap((path) => this.#showing(path))))
      other.passages = fresh.reduce(outside, other.passages)
    text.passages.push(...fresh)
  }

  #change(host: Host<S>, { call }: Exchange, { kind, path }: FileEffect): void {
    const { origin } = host.step.first
    const file = this.#file(path, host)
    if (this.#isOutdated(path, origin) && kind !== 'write') return
    const isWhole = !isOffloaded(call) && call.arguments.length <= MOST_READ
    if (kind !== 'edit') {
      for (const text of this.#showing(path)) text.passages = []
      this.#forget(file, path)
      const content = kind === 'write' && isWhole ? textWritten(call, path) : undefined
      if (content) file.passages = [{ from: 1, lines: written(content, origin) }]
      if (this.#isOutdated(path, origin)) file.subject = { kind: 'file', path, changed: true }
      return
    }
    const changes = isWhole ? replacementsIn(call, path) : []
    if (changes.length === 0) file.subject = { kind: 'file', path, changed: true }
    for (const change of changes) {
      let placed = false
      for (const text of this.#showing(path)) {
        const passages = edited(text.passages, change, origin)
        placed ||= passages !== undefined
        text.passages = passages ?? withoutText(text.passages, change.before)
      }
      if (!placed && change.after) file.passages.push({ lines: written(change.after, origin) })
    }
  }
}

/** What these steps tell of each file, and of each output that is no file's, after all their edits. */
export function knownTexts<S extends Step>(
  steps: readonly S[],
  outcomeOf: OutcomeOf,
  hiddenChanges: ReadonlyMap<string, number>,
): KnownText<S>[] {
  const folding = new Folding<S>(outcomeOf, hiddenChanges)
  const moments = steps.flatMap((step) =>
    step.exchanges.flatMap((exchange) => {
      const { result } = exchange
      if (!result) return []
      // An excerpt has all edits applied that came before it was written, so they must not be applied to it again.
      const shownAt = isExcerpt(result.message) ? result.seq : step.first.origin
      return [
        { at: step.first.origin, take: () => folding.call({ step, result }, exchange) },
        { at: shownAt, take: () => folding.result({ step, result }, exchange) },
      ]
    }),
  )
  for (const { take } of moments.sort((a, b) => a.at - b.at)) take()
  return folding.texts.filter(({ passages }) => passages.length > 0)
}
