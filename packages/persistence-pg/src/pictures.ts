import { hash } from 'node:crypto'

const MIN_PICTURE = 2048
const BASE64 = /[\w+/-]*/y

export interface Picture {
  readonly at: number
  readonly length: number
  readonly key: string
}

/** The long runs of base64 in a text, wherever a format has put them. Only every thousandth character or so is looked at. */
export function* picturesIn(text: string): Iterable<Picture> {
  const endFrom = (at: number): number => {
    BASE64.lastIndex = at
    BASE64.test(text)
    return BASE64.lastIndex
  }
  for (let probe = 0; text.length >= MIN_PICTURE && probe < text.length; probe += MIN_PICTURE / 2) {
    const end = endFrom(probe)
    if (end - probe < MIN_PICTURE / 2) continue
    let at = probe
    while (at > 0 && /[\w+/-]/.test(text.charAt(at - 1))) at--
    if (end - at >= MIN_PICTURE) yield { at, length: end - at, key: hash('sha256', text.slice(at, end), 'base64') }
    probe = end
  }
}
