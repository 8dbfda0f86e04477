import { createRequire } from 'node:module'
import { FoldbackError } from '#core'
import { type RankTable, Tokenizer } from './tokenizer.js'

interface Source {
  readonly table: string
  readonly normalForm?: 'NFKC'
}

const SOURCES = {
  o200k_base: { table: 'js-tiktoken/ranks/o200k_base' },
  cl100k_base: { table: 'js-tiktoken/ranks/cl100k_base' },
  /** The only table that Anthropic has published, in 2023. For today's models it gives an estimate. */
  claude: { table: '@anthropic-ai/tokenizer/claude.json', normalForm: 'NFKC' },
} satisfies Record<string, Source>

export type Encoding = keyof typeof SOURCES

// Counting is synchronous and a table is megabytes long, so each is required when it is first used.
const require: (id: string) => RankTable = createRequire(import.meta.url)
const tokenizers: Partial<Record<Encoding, Tokenizer>> = {}

/** The number of tokens that `encoding` makes of `text`. */
export function countTokens(text: string, encoding: Encoding = 'o200k_base'): number {
  if (!Object.hasOwn(SOURCES, encoding)) {
    throw new FoldbackError(
      'bad-options',
      `"${encoding}" is no encoding; use one of ${Object.keys(SOURCES).join(', ')}`,
    )
  }
  if (text === '') return 0
  const { table, normalForm }: Source = SOURCES[encoding]
  tokenizers[encoding] ??= new Tokenizer(require(table))
  return tokenizers[encoding].count(normalForm ? text.normalize(normalForm) : text)
}
