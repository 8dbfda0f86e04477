import { type Fields, isFields } from '#core'

export function asFields(value: unknown): Fields {
  return isFields(value) ? value : {}
}

export function asList(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : []
}

export function asText(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined
}

/** The `type` by which providers tell their objects apart, or '' if the value has none. */
export function typeOf(value: unknown): string {
  return asText(asFields(value).type) ?? ''
}

export function asCount(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isSafeInteger(value) && value >= 0 ? value : undefined
}

/** The object without its undefined fields, which JSON would not keep. */
export function defined<T extends object>(fields: T): T {
  const kept: Partial<T> = {}
  for (const key in fields) if (fields[key] !== undefined) kept[key] = fields[key]
  return kept as T
}

function mapStrings(value: unknown, map: (text: string) => string): unknown {
  if (typeof value === 'string') return map(value)
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, map))
  if (!isFields(value)) return value
  const mapped: Fields = {}
  for (const key of Object.keys(value)) {
    if (value[key] === undefined) continue
    const item = mapStrings(value[key], map)
    // A loop is several times as fast as `Object.fromEntries`, but assigning to this one key would set the prototype.
    if (key !== '__proto__') mapped[map(key)] = item
    else Object.defineProperty(mapped, key, { value: item, enumerable: true, writable: true, configurable: true })
  }
  return mapped
}

/** A deep copy that shares its strings, which `structuredClone` would copy too. */
export function copy<T>(value: T): T {
  return mapStrings(value, (text) => text) as T
}

/** A deep copy in which U+FFFD stands for each lone surrogate. */
export function wellFormed<T>(value: T): T {
  return mapStrings(value, (text) => text.toWellFormed()) as T
}

export function unlessEmpty(fields: Fields): Fields | undefined {
  return Object.keys(defined(fields)).length > 0 ? fields : undefined
}
