import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
import { configDefaults, defineConfig } from 'vitest/config'
import { NoSkips } from './scripts/no-skips.js'

const packages = fileURLToPath(new URL('./packages', import.meta.url))

/** The suites that `npm test` leaves out, each of which `npm run test:NAME` runs. */
const APART: Record<string, string[]> = {
  slow: ['{packages,e2e,examples,bench}/**/*.slow.test.ts'],
  install: ['e2e/package.test.ts'],
}

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^#([a-z-]+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^foldback$/, replacement: `${packages}/foldback/src/public.ts` },
      { find: /^foldback\/(core|kit)$/, replacement: `${packages}/foldback/src/$1.ts` },
      { find: /^foldback\/conformance$/, replacement: `${packages}/core/src/conformance/public.ts` },
      { find: /^foldback\/hosts\/([a-z-]+)$/, replacement: `${packages}/hosts/src/$1/public.ts` },
      { find: /^foldback\/([a-z-]+)$/, replacement: `${packages}/$1/src/public.ts` },
    ],
  },
  test: {
    include: APART[mode] ?? ['{packages,e2e,examples,bench}/**/*.test.ts'],
    // `npm run test:newest` and `npm run test:agents` have configurations of their own.
    exclude: [
      ...configDefaults.exclude,
      'e2e/{newest,agents}/**',
      ...(mode in APART ? [] : Object.values(APART).flat()),
    ],
    reporters: process.env.FOLDBACK_NO_SKIPS ? ['default', new NoSkips()] : ['default'],
    globalSetup: ['e2e/support/postgres-setup.ts'],
    // Many tests wait for processes and databases, so even two cores keep three workers busy.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    isolate: false,
    // The embedded database starts sooner if V8 does not optimise its WebAssembly.
    execArgv: ['--liftoff-only'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}))
