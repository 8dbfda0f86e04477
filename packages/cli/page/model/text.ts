// The forms in which a part is shown, and finding a query in them.
import type { Entry, Part } from '../../src/inspect/report.js'

const GIST_CHARS = 240

function lines(value: unknown, indent: string): string {
  if (typeof value === 'string') return value
  if (typeof value !== 'object' || value === null || Object.keys(value).length === 0) return JSON.stringify(value)
  const inner = `${indent}  `
  return Object.entries(value)
    .map(([key, item]) => {
      const isNested = typeof item === 'object' && item !== null && Object.keys(item).length > 0
      return `${indent}${key}:${isNested ? '\n' : ' '}${lines(item, inner)}`
    })
    .join('\n')
}

/** The page shows a number as it was written, which `JSON.parse` would round if it is long. */
function asWritten(_: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === 'number' ? (context?.source ?? value) : value
}

function unescaped(json: string): string {
  try {
    return lines(JSON.parse(json, asWritten), '')
  } catch {
    return json
  }
}

const forms = new WeakMap<Part, readonly string[]>()

/** The text as it is shown, and for JSON also as it was sent. Both are composed (NFC), as a query is. */
function formsOf(part: Part): readonly string[] {
  const known =
    forms.get(part) ?? [...(part.json ? [unescaped(part.text)] : []), part.text].map((text) => text.normalize())
  forms.set(part, known)
  return known
}

/** Ignores case, how accents are composed, and what kind of white space there is and how much, escaped or not. */
export function patternOf(query: string): RegExp | undefined {
  const words = query.normalize().trim().split(/\s+/)
  const literal = (word: string): string => word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  return words[0] ? new RegExp(words.map(literal).join('(?:\\s|\\\\[nrt])+'), 'gi') : undefined
}

export function holds(text: string, pattern: RegExp): boolean {
  return text.search(pattern) >= 0
}

/** The form of a part that holds the pattern, if one does. */
function formHolding(part: Part, pattern: RegExp): string | undefined {
  return formsOf(part).find((text) => holds(text, pattern))
}

export function shownText(part: Part, pattern?: RegExp): string {
  return (pattern && formHolding(part, pattern)) ?? (part.json ? unescaped(part.text) : part.text)
}

const NAMES: Partial<Record<Entry['who'], string>> = { system: 'system prompt' }

/** The text in which an entry holds the pattern: that of a part, or else a label or its tool's name. */
export function textHolding({ parts, tool, who }: Entry, pattern: RegExp): string | undefined {
  for (const part of parts) {
    const text = formHolding(part, pattern)
    if (text !== undefined) return text
  }
  const names = [...parts.map(({ label }) => label), tool, NAMES[who]]
  return names.find((name) => name !== undefined && holds(name.normalize(), pattern))?.normalize()
}

/** How an entry begins, for one line. */
export function gistOf({ parts }: Entry): string {
  const said = parts.filter(({ aside, label }) => !aside && label !== 'thinking')
  return (said.length > 0 ? said : parts)
    .slice(0, 8)
    .map((part) => `${part.label ?? ''} ${shownText(part).trimStart().slice(0, GIST_CHARS)}`)
    .join(' ')
    .trim()
    .slice(0, GIST_CHARS)
}
