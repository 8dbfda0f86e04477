#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8'
import { run } from './program.js'

// A command ends before optimising the embedded database's WebAssembly pays for its CPU time and memory.
setFlagsFromString('--liftoff-only')

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
  process.emit('SIGPIPE')
})

// No `await`, which a bundle in CommonJS cannot have here.
run(process.argv).then((code) => {
  process.exitCode = code
})
