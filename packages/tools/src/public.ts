export { StaleContext } from './stale-context.js'
