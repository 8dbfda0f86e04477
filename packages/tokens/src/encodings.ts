import { FoldbackError } from '#core'
import tables from './embedded.cjs'
import { Tokenizer } from './tokenizer.js'

export type Encoding = 'o200k_base' | 'cl100k_base' | 'claude'

/** `claude` is the only table that Anthropic has published, in 2023. For today's models it gives an estimate. */
const SOURCES: Record<Encoding, { readonly normalForm?: 'NFKC' }> = {
  o200k_base: {},
  cl100k_base: {},
  claude: { normalForm: 'NFKC' },
}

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
  const { normalForm } = SOURCES[encoding]
  tokenizers[encoding] ??= new Tokenizer(tables[encoding]())
  return tokenizers[encoding].count(normalForm ? text.normalize(normalForm) : text)
}
