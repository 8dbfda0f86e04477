declare const tables: Record<
  'o200k_base' | 'cl100k_base' | 'claude',
  () => { readonly pat_str: string; readonly bpe_ranks: string }
>
export = tables
