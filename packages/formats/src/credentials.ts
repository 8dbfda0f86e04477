// A request may carry credentials that its provider passes on. They are taken out of whatever is read, so that none
// reaches a log, and are put back only into a request that is made in the same process from the same body.
import { isDeepStrictEqual } from 'node:util'
import { type Fields, isFields, LIMITS } from '#core'
import { isCredential, isServerAddress } from '#dialects'

/** In a schema, `authorization` names a parameter. */
const SCHEMA = /^(?:parameters|(?:input|output|json)?_?schema|input_?examples)$/i
/** What a model asked of a tool and what the tool answered is the conversation itself, and is kept whole. */
const EXCHANGED = /^(?:input|arguments|args|action|operation|output|result|content)$/
const CALL_IDS = ['call_id', 'toolCallId', 'tool_use_id', 'tool_call_id']

function isExchange(holder: Fields): boolean {
  return CALL_IDS.some((key) => key in holder) || /(?:_use|[_-]call|_request)$/.test(`${holder.type}`)
}

function plainAddress(address: string): string {
  return address.replace(/^(\w+:\/\/)[^/@]*@/, '$1').replace(/\?.*/s, '')
}

/** Most fields of a long history have one of these names, and need not be tried against every pattern. */
const COMMON = new Set('role type id name text content function arguments tool_calls call_id tool_call_id'.split(' '))

function cleanFields(holder: Fields, depth: number): Fields {
  let clean = holder
  for (const key of Object.keys(holder)) {
    const value = holder[key]
    const isCommon = COMMON.has(key)
    if (value === null || value === undefined || (isCommon && typeof value !== 'object')) continue
    if ((!isCommon && SCHEMA.test(key)) || (EXCHANGED.test(key) && isExchange(holder))) continue
    if (!isCommon && isCredential(key, value)) {
      const { [key]: _, ...others } = clean
      clean = others
      continue
    }
    const isAddress = typeof value === 'string' && isServerAddress(key, holder)
    const inner = isAddress ? plainAddress(value) : withoutCredentials(value, depth + 1)
    if (inner !== value) clean = { ...clean, [key]: inner }
  }
  return clean
}

/** The value itself if it holds no credential, and otherwise a copy that shares the rest. */
export function withoutCredentials<T>(value: T, depth = 0): T {
  if (typeof value !== 'object' || depth > LIMITS.depth || ArrayBuffer.isView(value)) return value
  if (!Array.isArray(value)) return isFields(value) ? (cleanFields(value, depth) as T) : value
  const items = value.map((item) => withoutCredentials(item, depth + 1))
  return items.every((item, index) => item === value[index]) ? value : (items as T)
}

/** Puts the credentials of `given` back into each field, tool and item of a body that is otherwise the same. */
export function authorizer(given: Fields): (body: Fields) => Fields {
  const secret = Object.entries(given).filter(([key, value]) => isCredential(key, value))
  const holders = Object.values(given)
    .flatMap((value) => (Array.isArray(value) ? value : [value]))
    .map((original) => ({ original, clean: withoutCredentials(original) }))
    .filter(({ original, clean }) => original !== clean)
    .map(({ original, clean }) => ({ original, clean: JSON.parse(JSON.stringify(clean)) }))
  const restored = (value: unknown) => holders.find(({ clean }) => isDeepStrictEqual(clean, value))?.original ?? value
  return (body) => {
    const fields = Object.entries(body).map(([key, value]) => [
      key,
      Array.isArray(value) ? value.map(restored) : restored(value),
    ])
    return Object.fromEntries([...fields, ...secret])
  }
}
