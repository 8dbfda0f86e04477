export { DEFAULT_FOLDER } from './plugin.js'
export * from './public.js'
