// A log as lines of JSON. Each line is an event, and may carry more beside it: the first has what the catalogue holds,
// and the first that 0.1.0 would misread has the format. 0.1.0 refuses a line with any key that it does not know.

import { z } from 'zod'
import type { Fields } from '../base/json.js'
import { FoldbackError, parse } from '../model/errors.js'
import { checkEvent, type Event, FORMAT_VERSION } from '../model/events.js'
import { isFormat1 } from '../model/format-1.js'
import { idSchema, labelsSchema, tenantSchema } from '../model/names.js'
import type { LogExport } from '../model/transcript.js'
import type { SessionInfo } from './log.js'

const carriedSchema = z.object({
  format: z.int().positive().optional(),
  tenant: tenantSchema.optional(),
  labels: labelsSchema.optional(),
  parent: z.strictObject({ id: idSchema, relation: z.enum(['link', 'sub-agent']) }).optional(),
})

export type Carried = Pick<LogExport, 'tenant' | 'labels' | 'parent'>

/** Returns a function that gives the line for each event of the session in turn. */
export function exporting({ tenant, labels = {}, parent }: Partial<SessionInfo>): (event: Event) => string {
  // A fork's lineage is one of its events.
  const carried = {
    tenant,
    labels: Object.keys(labels).length > 0 ? labels : undefined,
    parent: parent?.relation === 'fork' ? undefined : parent,
  }
  let format: number | undefined
  return (event) => {
    const isFirstNewer = format === undefined && !isFormat1(event)
    if (isFirstNewer) format = FORMAT_VERSION
    return JSON.stringify({ ...event, ...(isFirstNewer && { format }), ...(event.seq === 0 && carried) })
  }
}

export function readExported(line: Fields, subject: string): { event: Event; carried: Carried } {
  const { format = 1, ...carried } = parse(carriedSchema, line, 'invalid-event', subject)
  if (format > FORMAT_VERSION) {
    const what = `${subject} is in format ${format}, and this release knows only ${FORMAT_VERSION}`
    throw new FoldbackError('newer-format', `${what}; upgrade foldback`)
  }
  const event = Object.fromEntries(Object.entries(line).filter(([key]) => !Object.hasOwn(carriedSchema.shape, key)))
  return { event: checkEvent(event, subject), carried }
}
