export { PRESETS } from './presets.js'
export * from './public.js'
