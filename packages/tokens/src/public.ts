export { countTokens, type Encoding } from './encodings.js'
export { TiktokenMeter } from './meter.js'
