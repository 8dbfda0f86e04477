/** Counts what was left out or repaired, to report each kind in one line. */
export class Tally {
  readonly #counts = new Map<string, number>()

  add(what: string, count = 1): void {
    if (count > 0) this.#counts.set(what, (this.#counts.get(what) ?? 0) + count)
  }

  lines(): string[] {
    return [...this.#counts].map(([what, count]) => `${what}: ${count}`)
  }
}
