import type { LanguageModel } from 'ai'
import { z } from 'zod'
import { SPECIFICATIONS, type Specification } from './v4.js'

export type KnownModel = Extract<LanguageModel, { specificationVersion: Specification }>

/** An interface keeps its name in our declarations. A type would be resolved there, to version 3 alone. */
export interface ModelSchema extends z.ZodType<KnownModel, KnownModel> {}

export const modelSchema: ModelSchema = z.custom<KnownModel>(
  (value) => SPECIFICATIONS.includes(Object(value).specificationVersion),
  "expected a language model of the AI SDK's v3 or v4 specification, such as openai('gpt-5') or gateway('openai/gpt-5')",
)
