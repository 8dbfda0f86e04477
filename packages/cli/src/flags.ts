import { type Command, InvalidArgumentError, Option } from 'commander'
import { type Labels, labelsSchema } from '#core'
import { codecs } from '#formats'

/** A command that has `--db` gets the other two from `addScopeFlags`. */
export interface DbFlags {
  db: string
  schema: string | undefined
  tenant: string | undefined
}

export interface LabelFlags {
  label?: Labels | undefined
}

export interface SelectionFlags extends LabelFlags {
  prefix?: string | undefined
}

export interface JsonFlags {
  json?: boolean
}

/** Reads a whole number, written as people write one: `32000`, `32,000`, `32_000` or `32k`. */
export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    const [, digits, thousands] = /^(\d+|\d{1,3}(?:[,_]\d{3})+)(k)?$/i.exec(text) ?? []
    const value = Number(digits?.replace(/[,_]/g, '')) * (thousands ? 1000 : 1)
    if (!Number.isSafeInteger(value) || value < least)
      throw new InvalidArgumentError(`Give a whole number, at least ${least}.`)
    return value
  }
}

export const DEFAULT_DB = '.foldback'

export function dbFlag(): Option {
  return new Option('--db <where>', 'a Postgres URL, a folder for the embedded database, or "memory"')
    .env('FOLDBACK_DB')
    .default(DEFAULT_DB)
}

/** Gives a command that takes `--db` the flags that go with it, unless it has worded them itself. */
export function addScopeFlags(command: Command): void {
  const has = (flag: string): boolean => command.options.some(({ long }) => long === flag)
  const options = [
    new Option('--schema <name>', 'the schema that holds the tables (default: "foldback")').env('FOLDBACK_SCHEMA'),
    new Option('--tenant <id>', "work on this tenant's sessions, and no others"),
  ]
  if (has('--db')) for (const option of options) if (!has(option.long ?? '')) command.addOption(option)
}

function addLabel(text: string, labels: Labels = {}): Labels {
  const [, key, value] = /^([^=]*)=(.*)$/s.exec(text) ?? []
  if (key === undefined) throw new InvalidArgumentError('Write it as KEY=VALUE.')
  if (Object.hasOwn(labels, key) && labels[key] !== value) throw new InvalidArgumentError('A key has only one value.')
  const { data, error } = labelsSchema.safeParse({ ...labels, [key]: value })
  if (!data) throw new InvalidArgumentError(`${error.issues[0]?.message}.`)
  return data
}

export function labelFlag(description = 'give the session this label'): Option {
  return new Option('--label <key=value>', `${description}; repeatable`).argParser(addLabel)
}

export function prefixFlag(): Option {
  return new Option('--prefix <text>', 'only sessions whose id starts with this')
}

export function jsonFlag(): Option {
  return new Option('--json', 'report as JSON')
}

export function fromFlag(): Option {
  return new Option('--from <format>', "the file's format, if detection is not to decide")
}

export function toFlag(): Option {
  return new Option('--to <format>', 'the format to print (default: the one nearest the source)').choices(
    Object.keys(codecs),
  )
}

export function windowFlag(): Option {
  return new Option('--window <tokens>', "the context window (default: the model's)").argParser(wholeNumber(1))
}

export function modelFlag(): Option {
  return new Option('--model <name>', "the model whose tokenizer and window count (default: the transcript's)")
}
