// `run.sh` starts this inside the network namespace.
import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'
import rootConfig from '../../vitest.config.js'

export default defineConfig((environment) => ({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  resolve: rootConfig(environment).resolve,
  test: { include: ['e2e/agents/*.test.ts'], reporters: ['verbose'], testTimeout: 600_000, maxWorkers: 2 },
}))
