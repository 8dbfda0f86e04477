import { type Fields, type Header, isFields, type ToolSpec } from '#core'
import { badInput, mapObjects, quoted } from './content.js'
import { asCount, asText, copy, defined } from './json.js'
import { type Hints, hintsOf, nativeOf } from './native.js'

/** How one format spells what a header holds. */
export interface HeaderSpelling {
  readonly format: string
  readonly cap: string
  /** The fields of the body that the caller has read. */
  readonly taken: Fields
  readonly system: Header['system']
  readonly hints?: Hints | undefined
  readTool(wire: Fields): ToolSpec
}

/** The other fields of a body, such as `temperature` or `stream`, are the host's to send: only export writes them. */
export function readHeader(body: Fields, { format, cap, taken, system, hints, readTool }: HeaderSpelling): Header {
  const model = asText(body.model)
  const maxOutputTokens = asCount(body[cap]) || undefined
  const tools = body.tools === undefined || body.tools === null ? undefined : mapObjects(body.tools, 'tool', readTool)
  const written = { ...taken, model, [cap]: maxOutputTokens, tools: tools && body.tools }
  return defined({ model, system, tools, maxOutputTokens, ...nativeOf(format, body, written, [], hints) })
}

export function writeBody(header: Header, fields: Fields): Fields {
  return { ...copy(hintsOf(header).keys), ...defined({ model: header.model, ...fields }) }
}

/** What the three formats' tools share. One that the provider defines may have only a type, which then names it. */
export function toolSpec(wire: Fields, schemaKey: string, type: unknown): ToolSpec {
  if (typeof (type ?? '') !== 'string') throw badInput(`its type must be text, but it is ${quoted(type)}`)
  const name = asText(wire.name) ?? (type === 'function' ? undefined : asText(type))
  if (name === undefined) throw badInput(`its name must be text, but it is ${quoted(wire.name)}`)
  const schema = wire[schemaKey]
  return defined({
    name,
    description: asText(wire.description),
    parameters: isFields(schema) ? copy(schema) : undefined,
  })
}

/** The fields of a tool that `toolSpec` took from it. */
export function specFields(wire: Fields, schemaKey: string, spec: ToolSpec, type: unknown): Fields {
  const { name, description, parameters } = spec
  return { name: nameBeside(name, type), description, [schemaKey]: parameters && wire[schemaKey] }
}

/** A tool that its type names has no name to write. */
export function nameBeside(name: string, type: unknown): string | undefined {
  return name === type && type !== 'function' ? undefined : name
}

/** The fields of a request body that the header has no place for. A recording's own keys are none. */
export function settingsOf(header: Header): Fields {
  const { given, keys } = hintsOf(header)
  return given ? { ...keys } : {}
}
