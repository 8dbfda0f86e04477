export { gateway } from './gateway.js'
export type { GatewayOptions } from './options.js'
export { type GatewayCall, type Savings, savingsOf } from './savings.js'
