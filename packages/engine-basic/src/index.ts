export { optionsSchema } from './options.js'
export { policyFor } from './policy.js'
export * from './public.js'
