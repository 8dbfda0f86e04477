import { z } from 'zod'
import type { CatalogueQuery } from '../log/catalogue.js'
import { parse } from '../model/errors.js'
import { idSchema, labelsSchema, outOfScope, prefixSchema } from '../model/names.js'

/** Strict, since a misspelled condition would select more than was meant, perhaps for erasing. */
const selectionSchema = z.strictObject({
  /** It has all of these. */
  labels: labelsSchema.optional(),
  /** Its id starts with this. */
  prefix: prefixSchema.optional(),
  /** It is a fork, a linked session or a sub-agent of this one. */
  parent: idSchema.optional(),
  /** Nothing was appended for this long. */
  idleMs: z.int().nonnegative().optional(),
  /** Looks at every tenant's sessions too. A tenant's own context refuses it. */
  everyTenant: z.boolean().optional(),
})

export type Selection = z.input<typeof selectionSchema>
export type Conditions = Omit<CatalogueQuery, 'limit' | 'cursor'>

export function conditionsOf(selection: Selection, tenant: string | undefined): Conditions {
  const { everyTenant, ...conditions } = parse(selectionSchema, selection, 'bad-options', 'the selection of sessions')
  if (everyTenant && tenant !== undefined) throw outOfScope(tenant)
  return everyTenant ? conditions : { ...conditions, tenant: tenant ?? null }
}

/** Whether the conditions ask for less than all sessions that have no tenant. */
export function narrows({ tenant, labels = {}, prefix, parent, idleMs }: Conditions): boolean {
  return Boolean(tenant || prefix || parent) || idleMs !== undefined || Object.keys(labels).length > 0
}
