export { describeEngine, type EngineSuite } from './engine.js'
export { type History, history } from './history.js'
export { describeLog, type LogSuite } from './log.js'
