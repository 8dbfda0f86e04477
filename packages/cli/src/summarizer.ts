import { type Context, FoldbackError } from '#core'

export interface SummarizerFlags {
  summarizer: string
  baseUrl?: string
}

export async function installSummarizer(_ctx: Context, { summarizer, baseUrl }: SummarizerFlags): Promise<void> {
  if (summarizer === 'extractive' && !baseUrl) return
  throw new FoldbackError('bad-options', '--summarizer takes extractive')
}
