// All that the other packages may use, as `#formats`. What users may use is in public.ts.
export * from './public.js'
export { sourceOf } from './voices.js'
