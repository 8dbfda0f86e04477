import type { Fragment, PendingQuery, Row, Sql } from 'postgres'

type Value = string | number | boolean | null | string[] | number[] | Fragment

/** A template tag for one statement or a part of one, whose text names our tables as `foldback.events` and so on. */
export type Statements = <Rows extends readonly object[] = Row[]>(
  text: TemplateStringsArray,
  ...values: Value[]
) => PendingQuery<Rows>

export function inSchema(schema: string, text: string): string {
  return text.replaceAll('foldback.', `"${schema}".`)
}

/** Puts the real schema into each text once. Passing it to the driver as an identifier would rebuild the text each time. */
export function statementsIn(schema: string, sql: Sql): Statements {
  const texts = new WeakMap<TemplateStringsArray, TemplateStringsArray>()
  const translate = (text: TemplateStringsArray): TemplateStringsArray => {
    const raw = text.map((part) => inSchema(schema, part))
    const translated = Object.freeze(Object.assign([...raw], { raw }))
    texts.set(text, translated)
    return translated
  }
  return (text, ...values) => sql(texts.get(text) ?? translate(text), ...values)
}
