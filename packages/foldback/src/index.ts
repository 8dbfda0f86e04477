export * from './create.js'
