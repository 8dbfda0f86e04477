// All that the other packages may use, as `#gateway`. What users may use is in public.ts.
export { ASSUMED_WINDOW } from './call.js'
export { faultOf } from './errors.js'
export * from './public.js'
export { CALL_EVENT, type CallFigures, costOf } from './savings.js'
export * from './server/index.js'
