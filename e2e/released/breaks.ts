// Finds the changes to the public types that could stop a user's program from compiling. Assignability cannot: it lets
// an optional field or a last parameter go, and it refuses a new error code, or any class that has private members.
import { OR, type Parts, type Shape, type Shapes } from './shapes.js'

/** Who makes a value: users `give` it to Foldback or `get` it from there. An exported type alone says `neither`. */
type Flow = 'give' | 'get' | 'neither'

const OPPOSITE = { give: 'get', get: 'give', neither: 'neither' } as const

/** Users pass these back to Foldback, but never make one, so they may gain required members. */
const MADE_BY_FOLDBACK = [
  'Context',
  'Session',
  'SessionState',
  'Scope',
  'Bracket',
  'Batch',
  'PruneView',
  'KeepView',
  'PricedStep',
  'Step',
  'SummaryRequest',
]

const nameOf = (member: string): string => member.replace(/#\d+$/, '')
const bare = (key: string): string => key.replace(/\?$/, '')
const isLiteral = (member: string): boolean => /^(?:["\d-]|true$|false$)/.test(member)

/** One line for each break, with the way to it from an import path. Additions give none. */
export function breaks(released: Shapes, current: Shapes): string[] {
  const compared = new Map<string, string[]>()

  /** An object is compared by its parts, whatever it is now called. Anything else must keep its name. */
  function canMatch(was: string, is: string): boolean {
    const isOurs = (member: string, shapes: Shapes): boolean => member in shapes && !member.startsWith('@')
    return isOurs(was, released) ? isOurs(is, current) : nameOf(was) === nameOf(is)
  }

  function compareShapes(was: Shape, is: Shape, flow: Flow): string[] {
    const [before, after] = [was.split(OR), is.split(OR)]
    const changed = before.flatMap((member) => {
      const trials = after.filter((other) => canMatch(member, other)).map((other) => compare(member, other, flow))
      return trials.sort((a, b) => a.length - b.length)[0] ?? [` no longer includes ${nameOf(member) || 'an object'}`]
    })
    // Lists of codes, events and blocks may grow. A result that may now be undefined, say, is another matter.
    const widened = after.filter((member) => !isLiteral(member) && !before.some((old) => canMatch(old, member)))
    return [...changed, ...(flow === 'get' ? widened.map((member) => ` may now be ${nameOf(member)}`) : [])]
  }

  function compareParts(was: Parts, is: Parts, flow: Flow): string[] {
    const flowOf = (key: string): Flow => {
      if (key.startsWith(' type ')) return 'neither'
      return /^\(\w/.test(key) ? OPPOSITE[flow] : flow
    }
    const find = (parts: Parts, key: string) => [bare(key), `${bare(key)}?`].find((other) => other in parts)
    const changed = Object.keys(was).flatMap((key) => {
      const now = find(is, key)
      const label = key === 'call' ? '' : bare(key)
      if (now === undefined) return [`${label} is gone`]
      if (now === `${key}?` && flowOf(key) === 'get') return [`${label} is now optional`]
      if (key === `${now}?` && flowOf(key) === 'give') return [`${label} is now required`]
      return compareShapes(was[key], is[now], flowOf(key)).map((problem) => label + problem)
    })
    const demanded = Object.keys(is).filter((key) => !find(was, key) && !key.endsWith('?') && flowOf(key) === 'give')
    return [...changed, ...demanded.map((key) => `${key} is new and required`)]
  }

  function compare(was: string, is: string, given: Flow): string[] {
    if (!(was in released)) return []
    const flow = given === 'give' && MADE_BY_FOLDBACK.includes(nameOf(was)) ? 'get' : given
    const pair = `${was} ${is} ${flow}`
    if (!compared.has(pair)) {
      // A recursive type meets itself here, and adds nothing to what its first comparison finds.
      compared.set(pair, [])
      compared.set(pair, compareParts(released[was], current[is] ?? {}, flow))
    }
    return compared.get(pair)
  }

  const paths = Object.keys(released).filter((id) => !id.includes('#'))
  return paths.flatMap((path) => compare(path, path, 'get').map((problem) => path + problem))
}
