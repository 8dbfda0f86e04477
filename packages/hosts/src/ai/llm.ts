import { z } from 'zod'
import { definePlugin, type Fields } from '#core'
import { asCount, asFields } from '#formats'
import { defineLlm, llmShape, thinkingBudget } from '../llm.js'
import { type AiSdkBody, aiSdk } from './codec.js'
import { modelSchema } from './model.js'
import { promptFor } from './v4.js'

const optionsSchema = z.strictObject({ ...llmShape, model: modelSchema })

/** A breakpoint for Anthropic's cache, on the last part before the instruction. Other providers ignore it. */
function markBreakpoint({ prompt }: AiSdkBody): void {
  const part = prompt
    .flatMap(({ content }): { providerOptions?: Fields }[] => (Array.isArray(content) ? content : []))
    .at(-2)
  if (!part) return
  const anthropic = { cacheControl: { type: 'ephemeral' }, ...asFields(part.providerOptions?.anthropic) }
  part.providerOptions = { ...part.providerOptions, anthropic }
}

/** The AI SDK's Anthropic provider adds the thinking budget to the cap, so here the two share it. */
function withinCap(parameters: Fields, cap: number): Fields {
  const providers = asFields(parameters.providerOptions)
  const { thinking, ...others } = asFields(providers.anthropic)
  const asked = asCount(asFields(thinking).budgetTokens)
  if (asked === undefined) return parameters
  const budgetTokens = thinkingBudget(asked, cap)
  const anthropic = budgetTokens ? { ...others, thinking: { ...asFields(thinking), budgetTokens } } : others
  return { ...parameters, providerOptions: { ...providers, anthropic }, maxOutputTokens: cap - (budgetTokens ?? 0) }
}

/** Provides `ctx.llm` on any language model of Vercel's AI SDK. */
export const AiSdkLlm = definePlugin({
  name: 'AiSdkLlm',
  provides: ['llm'],
  options: optionsSchema,
  start(scope, { model, parameters, ...options }) {
    const llm = defineLlm({ ...options, model: model.modelId }, scope.signal, async (call, abortSignal) => {
      const written = aiSdk.request(call)
      if (call.sharesCache && /anthropic|claude/.test(model.provider + model.modelId)) markBreakpoint(written)
      const { maxOutputTokens } = call
      const settings = withinCap({ ...parameters, maxOutputTokens }, maxOutputTokens)
      const prompt = promptFor(model.specificationVersion, written.prompt) as AiSdkBody['prompt']
      return aiSdk.reply(await model.doGenerate({ ...settings, prompt, tools: written.tools, abortSignal }))
    })
    scope.provide('llm', llm)
  },
})
