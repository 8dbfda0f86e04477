import { z } from 'zod'
import { definePlugin, type Filter } from '#core'

type Range = readonly [start: number, end: number]

/** What we use of a secretlint rule. Its own types would make every user install them. */
interface SecretRule {
  readonly meta: { readonly id: string; readonly type: string }
  create(context: never, options: never): { file?(source: never): unknown }
}

interface Report {
  readonly range: Range
  /** The values that its message would quote. */
  readonly message: Readonly<Record<string, unknown>> | undefined
}

/** Some rules give the secret's length but the place of the name before it. The value in the message puts that right. */
function rangeOf(text: string, { range: [start, end], message = {} }: Report): Range {
  const quoted = Object.values(message).find((value) => typeof value === 'string' && value.length === end - start)
  const at = typeof quoted === 'string' ? text.indexOf(quoted, start) : -1
  return at < 0 ? [start, end] : [at, at + end - start]
}

/** secretlint's own runner keeps a performance entry for every rule and text for good, which a server cannot afford. */
function filterOf(rules: readonly SecretRule[], ruleOptions: Readonly<Record<string, object>>): Filter {
  // The other kind obeys comments that turn a rule off, which any tool's output could hold.
  const scanners = rules.filter(({ meta }) => meta.type === 'scanner')
  return {
    name: 'secretlint',
    async find(content) {
      const reports: Report[] = []
      const context = {
        sharedOptions: {},
        createTranslator: () => (_: string, values: unknown) => values,
        report: (report: Report) => reports.push(report),
        ignore: () => undefined,
      }
      const source = { content, contentType: 'text', filePath: undefined, ext: '' }
      for (const rule of scanners) {
        await rule.create(context as never, (ruleOptions[rule.meta.id] ?? {}) as never).file?.(source as never)
      }
      return reports.map((report) => rangeOf(content, report))
    },
  }
}

const ruleSchema = z.custom<SecretRule>(
  (rule) => typeof Object(rule).create === 'function' && typeof Object(rule).meta?.id === 'string',
  'expected a secretlint rule',
)

/** Keeps the credentials that secretlint's rules find out of the log, and so out of every request. */
export const SecretFilter = definePlugin({
  name: 'SecretFilter',
  options: z.strictObject({
    /** Such as the `rules` of `@secretlint/secretlint-rule-preset-recommend`. */
    rules: z
      .array(ruleSchema)
      .refine(
        (rules) => rules.some(({ meta }) => meta.type === 'scanner'),
        'none is a scanner; give a preset\'s "rules"',
      ),
    /** By a rule's id. */
    ruleOptions: z.record(z.string(), z.looseObject({})).default({}),
  }),
  start: (scope, { rules, ruleOptions }) => scope.add('filter', filterOf(rules, ruleOptions)),
})
