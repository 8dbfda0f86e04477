// JSON.parse rounds an integer past 2^53, such as a seed or a database's id in a call's arguments. A body that we
// write again gets their digits back from its sender's text.

/** Written out, since V8 then skips through a long text several times faster than for `\d{16}`. */
const MAY_HOLD_ONE = new RegExp('\\d'.repeat(16))
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g

function replaceUnsafe(json: string, replace: (digits: string) => string): string {
  let isInString = false
  return json.replace(TOKEN, (token) => {
    if (token === '"') isInString = !isInString
    const value = isInString ? Number.NaN : Number(token)
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? replace(token) : token
  })
}

/** `written` with its long integers as `given` has them. Those that round alike pair up from the end, which a pass keeps. */
export function withDigitsOf(given: string, written: string): string {
  if (!MAY_HOLD_ONE.test(given)) return written
  const spellings = new Map<number, { given: string[]; left: number }>()
  replaceUnsafe(given, (digits) => {
    const known = spellings.get(Number(digits)) ?? { given: [], left: 0 }
    known.given.push(digits)
    spellings.set(Number(digits), known)
    return digits
  })
  replaceUnsafe(written, (digits) => {
    const known = spellings.get(Number(digits))
    if (known) known.left++
    return digits
  })
  return replaceUnsafe(written, (digits) => {
    const known = spellings.get(Number(digits))
    return (known && (known.given.at(-known.left--) ?? known.given[0])) ?? digits
  })
}
