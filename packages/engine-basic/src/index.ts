export { optionsSchema } from './deciding/options.js'
export { policyFor } from './deciding/policy.js'
export * from './public.js'
export { fileEffects } from './shared/file-effects.js'
