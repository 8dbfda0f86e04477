// What tool calls do to files, and which results later calls have outdated.
export { patchesInScript } from './code-mode.js'
export * from './reader.js'
export { directoriesProjection } from './superseded/completed-calls.js'
export * from './superseded/find.js'
export * from './tool-rules.js'
