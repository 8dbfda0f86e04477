import type { Entry, Frame, Report } from '../src/inspect/report.js'

export const report: Report = JSON.parse(document.getElementById('report')?.textContent ?? '')
export const lastFrame = report.frames.length - 1

const bySeq = new Map(report.entries.map((entry) => [entry.seq, entry]))

export function entriesAt(seqs: readonly number[]): Entry[] {
  return seqs.flatMap((seq) => bySeq.get(seq) ?? [])
}

export function totalOf({ tokens }: Frame): number {
  return tokens.reduce((sum, part) => sum + part, 0)
}

export function frameName(frame: number): string {
  return frame === lastFrame ? 'the next request' : `step ${frame + 1}`
}

/** Each frame's surface in turn. It is one array, changed in place. */
export function* surfaces(): Generator<readonly [frame: number, seqs: readonly number[]]> {
  const seqs: number[] = []
  for (const [frame, { shared, added }] of report.frames.entries()) {
    seqs.length = shared
    for (const seq of added) seqs.push(seq)
    yield [frame, seqs]
  }
}

export function surfaceAt(wanted: number): Entry[] {
  for (const [frame, seqs] of surfaces()) if (frame === wanted) return entriesAt(seqs)
  return []
}

/** Shows a frame, and opens the message that arrived at `origin`. */
export type Select = (frame: number, origin?: number) => void
