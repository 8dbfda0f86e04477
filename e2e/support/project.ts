import { spawn } from 'node:child_process'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { outcomeOf, ROOT, scratchFolder } from './cli.js'

/** A project that has the built package installed, and the SDKs beside it. */
export function project() {
  const outer = scratchFolder()
  const app = join(outer, 'app')
  mkdirSync(join(app, 'node_modules'), { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(outer, 'node_modules'))
  symlinkSync(ROOT, join(app, 'node_modules/foldback'))
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
  return app
}

/** Compiles all the TypeScript in a project, strictly. */
export function compile(cwd: string, options: { noEmit: boolean }) {
  const compilerOptions = { strict: true, module: 'nodenext', target: 'esnext', types: ['node'], skipLibCheck: true }
  const config = { compilerOptions: { ...compilerOptions, ...options }, exclude: ['**/*.test.ts', 'node_modules'] }
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify(config))
  return outcomeOf(spawn(join(ROOT, 'node_modules/.bin/tsc'), { cwd }))
}
