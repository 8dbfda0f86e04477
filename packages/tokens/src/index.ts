export { resolveModel } from './models.js'
export * from './public.js'
