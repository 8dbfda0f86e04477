export { countTokens, type Encoding } from './encodings.js'
export type { HostCounter } from './host-counter.js'
export { TiktokenMeter } from './meter.js'
export { encodingFor, type ModelIdentity } from './models.js'
