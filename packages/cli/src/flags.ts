import { InvalidArgumentError, Option } from 'commander'
import { codecs } from '#formats'

export interface DbFlags {
  db: string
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

export function dbFlag(): Option {
  return new Option('--db <where>', 'a Postgres URL, a folder for the embedded database, or "memory"')
    .env('FOLDBACK_DB')
    .default('.foldback')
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
