export { PostgresEventLog } from './event-log.js'
export * from './public.js'
