export { RetrieveContext } from './retrieve-context.js'
export { StaleContext } from './stale-context.js'
