import { join } from 'node:path'
import type { Plugin } from 'esbuild'

/** For a bundle of the sources. Until it is built, an `embedded.cjs` finds its files from where it lies, so it stays out. */
export const embeddedFromSource: Plugin = {
  name: 'embedded-from-source',
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/embedded\.cjs$/ }, ({ resolveDir, path }) => ({
      path: join(resolveDir, path),
      external: true,
    })),
}
