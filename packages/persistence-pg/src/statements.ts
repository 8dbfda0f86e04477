import type { PendingQuery, Row, Sql } from 'postgres'

type Value = string | number | boolean | null | string[] | number[]

/** A template tag that runs one statement, whose text names our tables as `foldback.events` and so on. */
export type Statements = <Rows extends readonly object[] = Row[]>(
  text: TemplateStringsArray,
  ...values: Value[]
) => PendingQuery<Rows>

/** Puts the real schema into each text once. Passing it to the driver as an identifier would rebuild the text each time. */
export function statementsIn(schema: string, sql: Sql): Statements {
  const texts = new WeakMap<TemplateStringsArray, TemplateStringsArray>()
  const translate = (text: TemplateStringsArray): TemplateStringsArray => {
    const raw = text.map((part) => part.replaceAll('foldback.', `"${schema}".`))
    const translated = Object.freeze(Object.assign([...raw], { raw }))
    texts.set(text, translated)
    return translated
  }
  return (text, ...values) => sql(texts.get(text) ?? translate(text), ...values)
}
