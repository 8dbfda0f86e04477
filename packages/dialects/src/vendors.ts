/** OpenTelemetry's names for providers, by what a header says of the provider, or else of the model. */
const VENDORS: readonly { readonly name: string; readonly provider: RegExp; readonly model?: RegExp }[] = [
  { name: 'aws.bedrock', provider: /bedrock/ },
  { name: 'gcp.vertex_ai', provider: /vertex/ },
  { name: 'azure.ai.openai', provider: /^azure/ },
  { name: 'anthropic', provider: /^anthropic/, model: /^claude/ },
  { name: 'openai', provider: /^openai/, model: /^(?:gpt-[^o]|o\d)/ },
  { name: 'gcp.gen_ai', provider: /^google/, model: /^gemini/ },
  { name: 'mistral_ai', provider: /^mistral/ },
  { name: 'x_ai', provider: /^xai/, model: /^grok/ },
]

export function vendorOf({
  provider,
  model = '',
}: {
  provider?: string | undefined
  model?: string | undefined
}): string {
  const row = VENDORS.find((vendor) => (provider ? vendor.provider.test(provider) : vendor.model?.test(model)))
  return row?.name ?? provider ?? 'unknown'
}
