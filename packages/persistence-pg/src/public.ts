export type { PostgresLogOptions } from './options.js'
export { PostgresLog } from './plugin.js'
