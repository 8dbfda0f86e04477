export { describeCatalogue } from './catalogue.js'
export { describeEngine, type EngineSuite } from './engine.js'
export { describeLog, type LogSuite } from './log.js'
