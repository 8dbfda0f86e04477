import { createRequire } from 'node:module'
import { z } from 'zod'
import { type RankTable, Tokenizer } from './tokenizer.js'

export const encodingSchema = z.enum(['o200k_base', 'cl100k_base'])
export type Encoding = z.infer<typeof encodingSchema>

const TABLES: Record<Encoding, string> = {
  o200k_base: 'js-tiktoken/ranks/o200k_base',
  cl100k_base: 'js-tiktoken/ranks/cl100k_base',
}

// Counting is synchronous and a table is megabytes long, so each is required when it is first used.
const require: (id: string) => RankTable = createRequire(import.meta.url)
const tokenizers: Partial<Record<Encoding, Tokenizer>> = {}

export function countTokens(text: string, encoding: Encoding = 'o200k_base'): number {
  if (text === '') return 0
  tokenizers[encoding] ??= new Tokenizer(require(TABLES[encoding]))
  return tokenizers[encoding].count(text)
}
