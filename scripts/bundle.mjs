// Adds to `dist` what `tsc` does not make: the embedded files; each `*.inlined.ts` with the libraries that it imports; and the
// command as a bundle, which loads in a third of the time.
import { readdirSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { build } from 'esbuild'
import { embed, writeLicences } from './embed.mjs'
import embedding from './embedding.cjs'

/** The command shares the library's embedded files. */
const shareEmbedded = {
  name: 'share-embedded',
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/embedded\.cjs$/ }, ({ resolveDir, path }) => ({
      path: `../../${basename(join(resolveDir, path, '../..'))}/src/embedded.cjs`,
      external: true,
    })),
}

const FOR_NODE = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  metafile: true,
  // Bundled CommonJS requires Node's own modules, and nothing else.
  banner: { js: "var require = process.getBuiltinModule('module').createRequire(process.execPath)" },
}

const inlined = readdirSync('dist', { recursive: true }).filter((path) => path.endsWith('.inlined.js'))
const outdir = 'dist/cli/bin'
rmSync(outdir, { recursive: true, force: true })
const [, ...results] = await Promise.all([
  embed(),
  build({
    ...FOR_NODE,
    entryPoints: { foldback: 'packages/cli/src/main.ts', 'pi-extension': 'packages/cli/src/run/pi-extension.ts' },
    outdir,
    splitting: true,
    // These are optional peers.
    external: ['@anthropic-ai/sdk', 'openai', 'ai', 'langchain', '@langchain/core'],
    plugins: [shareEmbedded],
  }),
  build({
    ...FOR_NODE,
    entryPoints: inlined.map((path) => join('packages', path.replace(/js$/, 'ts'))),
    outbase: 'packages',
    outdir: 'dist',
  }),
])
for (const { metafile } of results) embedding.noteInputs(Object.keys(metafile.inputs))
writeLicences()
