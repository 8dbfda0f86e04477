export * from './public.js'
export { staleInputSchema, staleReport } from './stale-context.js'
