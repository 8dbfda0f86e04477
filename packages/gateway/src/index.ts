// All that the other packages may use, as `#gateway`. What users may use is in public.ts.
export { apiOf } from './apis/routes.js'
export { errorResponse } from './errors.js'
export * from './public.js'
export * from './server/index.js'
