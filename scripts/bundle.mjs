// Bundles what `tsc` cannot serve as it is: the page of `inspect`, and the command, which loads in a third of the time.
import { rmSync } from 'node:fs'
import { build } from 'esbuild'

const outdir = 'dist/cli/bin'
rmSync(outdir, { recursive: true, force: true })
await Promise.all([
  build({ entryPoints: { page: 'packages/cli/page/main.ts' }, outdir, bundle: true }),
  build({
    entryPoints: {
      foldback: 'packages/cli/src/main.ts',
      holder: 'packages/persistence-pg/src/holder.ts',
      'pi-extension': 'packages/cli/src/run/pi-extension.ts',
    },
    outdir,
    bundle: true,
    splitting: true,
    platform: 'node',
    format: 'esm',
    // These find files beside themselves, or are optional peers.
    external: ['@electric-sql/pglite', '@anthropic-ai/sdk', 'openai', 'ai', 'langchain', '@langchain/core'],
    banner: { js: "var require = process.getBuiltinModule('module').createRequire(import.meta.url)" },
  }),
])
