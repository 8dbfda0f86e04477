const NUMBERS = new Intl.NumberFormat('en-US')
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const

export function figure(value: number): string {
  return NUMBERS.format(Math.round(value))
}

export function count(value: number, noun: string, nouns = `${noun}s`): string {
  return `${figure(value)} ${Math.round(value) === 1 ? noun : nouns}`
}

export function percent(part: number, whole: number): string {
  return `${Math.round((100 * part) / (whole || 1))}%`
}

/** In the largest unit that it fills. */
export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? UNITS[3]
  return count(Math.floor(Math.max(0, ms) / size), unit)
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1)
}

export function sum(values: readonly number[]): number {
  return values.reduce((all, value) => all + value, 0)
}
