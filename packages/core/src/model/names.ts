// What sessions, tenants and labels may be called, and the key under which a log stores a tenant's session.

import { z } from 'zod'
import { FoldbackError, parse } from './errors.js'

/** No id or tenant holds a control character, so no name can be made to spell another tenant's key. */
const SEPARATOR = '\u001f'
const MAX_LABELS = 64
export const MAX_LABEL_LENGTH = 256

function printable(max: number) {
  return z
    .string()
    .max(max)
    .refine((text) => text.isWellFormed() && !/\p{Cc}/u.test(text), 'it holds a control character or a lone surrogate')
}

// Together the limits keep an index entry of a label, a tenant and a key within what Postgres allows.
export const prefixSchema = printable(256)
export const idSchema = prefixSchema.min(1, 'it is empty')
export const tenantSchema = printable(128).min(1, 'it is empty')
const labelKey = z.string().regex(/^[a-z\d][\w./:-]{0,63}$/i, 'a key takes up to 64 of a-z, 0-9 and _ . / : -')
const labelValue = printable(MAX_LABEL_LENGTH)

export type Labels = Readonly<Record<string, string>>
/** `null` removes a label. */
export type LabelChanges = Readonly<Record<string, string | null>>

/** Not `z.record`, which skips the key `__proto__`: a filter that lost a label would match more than was asked for. */
function labelsOf<Value>(value: z.ZodType<Value>) {
  return z.custom<Readonly<Record<string, Value>>>().superRefine((labels, issues) => {
    if (Object.prototype.toString.call(labels) !== '[object Object]' || Object.keys(labels).length > MAX_LABELS)
      return issues.addIssue(`expected an object of up to ${MAX_LABELS} strings`)
    for (const [key, given] of Object.entries(labels)) {
      const problem = (labelKey.safeParse(key).error ?? value.safeParse(given).error)?.issues[0]
      if (problem) issues.addIssue(`${JSON.stringify(key)}: ${problem.message}`)
    }
  })
}

export const labelsSchema = labelsOf(labelValue)
export const labelChangesSchema = labelsOf(labelValue.nullable())

export function checkSessionId(id: unknown): string {
  return parse(idSchema, id, 'bad-options', 'session id')
}

export function checkTenant(tenant: unknown): string {
  return parse(tenantSchema, tenant, 'bad-options', 'tenant')
}

export function outOfScope(tenant: string): FoldbackError {
  return new FoldbackError('bad-options', `this context serves tenant "${tenant}", and no other`)
}

export interface SessionName {
  readonly id: string
  readonly tenant?: string | undefined
}

/** Unique among all tenants. A log stores a session under it, and whatever is kept by session must be kept by it. */
export function sessionKey({ id, tenant }: SessionName): string {
  return tenant === undefined ? id : `${tenant}${SEPARATOR}${id}`
}

export function nameOfKey(key: string): SessionName {
  const at = key.indexOf(SEPARATOR)
  return at < 0 ? { id: key } : { id: key.slice(at + 1), tenant: key.slice(0, at) }
}
