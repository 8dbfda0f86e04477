import { type Context, FoldbackError } from '#core'

export interface SummarizerFlags {
  summarizer: string
  baseUrl?: string
}

/** Installs the `ctx.llm` that `--summarizer` names. Its key comes from the provider's usual variable. */
export async function installSummarizer(
  ctx: Context,
  { summarizer, baseUrl: baseURL }: SummarizerFlags,
): Promise<void> {
  if (summarizer === 'extractive') {
    if (baseURL) throw new FoldbackError('bad-options', '--base-url needs --summarizer openai:MODEL or anthropic:MODEL')
    return
  }
  const [, provider, model] = /^(openai|anthropic):(.+)$/.exec(summarizer) ?? []
  if (!model) throw new FoldbackError('bad-options', '--summarizer takes extractive, openai:MODEL or anthropic:MODEL')
  const { AnthropicLlm, OpenAILlm } = await import('#hosts')
  if (provider === 'openai') await ctx.plugin(OpenAILlm, { model, baseURL })
  else await ctx.plugin(AnthropicLlm, { model, baseURL })
}
