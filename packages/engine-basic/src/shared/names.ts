import { memoize, parseJson, type ToolCall } from '#core'
import { readable } from './horizon.js'

const RUN = /\w[\w.-]*\w/g
const NAME = /^(?=.*(?:[\d_.]|[a-z][A-Z])).{6,80}$/

/** The ids, file names and identifiers in a text: what a model cannot guess, and so must be shown. */
export function namesIn(text: string): string[] {
  return text.match(RUN)?.filter((run) => run.length >= 6 && NAME.test(run)) ?? []
}

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (typeof value === 'number') return [String(value)]
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : []
}

/** The values in a call's arguments, one to a line, without the escapes of JSON or of a script's strings. */
export const argumentText = memoize((call: ToolCall): string => {
  const input = parseJson(call.arguments)
  return input === undefined ? readable(call.arguments).replace(/\\[nt]/g, '\n') : readable(stringsIn(input).join('\n'))
})
