// What varies by provider, as plain tables. This package imports nothing, so that every other one can ask it.
export * from './cache-marks.js'
export * from './credentials.js'
export * from './overflow.js'
export * from './request-limits.js'
export * from './server-tools.js'
export * from './thinking.js'
export * from './turns.js'
export * from './vendors.js'
