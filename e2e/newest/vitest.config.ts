// Runs the adapters' tests with each SDK taken from this package instead of the root's.
import { readFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { defineConfig, type Plugin } from 'vitest/config'
import rootConfig from '../../vitest.config.js'

const manifest = fileURLToPath(new URL('package.json', import.meta.url))
const SDKS = Object.keys(JSON.parse(readFileSync(manifest, 'utf8')).dependencies)

const newestSdks: Plugin = {
  name: 'newest-sdks',
  enforce: 'pre',
  resolveId(name) {
    const isSdk = SDKS.some((sdk) => name === sdk || name.startsWith(`${sdk}/`))
    return isSdk ? this.resolve(name, manifest) : undefined
  },
}

export default defineConfig((environment) => {
  const { resolve, test } = rootConfig(environment)
  const include = [
    'e2e/newest/*.test.ts',
    'e2e/{adapters,agent-loop,ai-sdk,clients,histories,llm,untouched}*.test.ts',
    'examples/adapters/*.test.ts',
    'packages/hosts/**/*.test.ts',
  ]
  return {
    root: fileURLToPath(new URL('../..', import.meta.url)),
    plugins: [newestSdks],
    resolve,
    test: {
      ...test,
      provide: { sdks: { folder: dirname(manifest), names: SDKS } },
      include,
      exclude: ['**/node_modules/**'],
    },
  }
})
