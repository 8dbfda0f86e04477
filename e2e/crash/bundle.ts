import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { embeddedFromSource } from '../support/embedded-from-source.js'

const ROOT = fileURLToPath(new URL('../..', import.meta.url))

export type Safeguard = 'fence' | 'edit-check' | 'reply-check' | 'batch-id'
type Edit = readonly [file: string, from: string, to: string]

/** Safeguards that can be cut out of a worker's bundle, to show that the harness notices. The sources stay as they are. */
export const SAFEGUARDS: Record<Safeguard, readonly Edit[]> = {
  /** A bracket's write checks that the bracket is still open: where it decides, and again as it is folded. */
  fence: [
    ['core/src/compaction/bracket.ts', 'state.bracket?.id === this.#id ? decide(state) : []', 'decide(state)'],
    [
      'core/src/surface/fold.ts',
      'if (bracket?.id !== id) throw',
      'if (bracket?.id !== id) return { id }; if (false) throw',
    ],
  ],
  'edit-check': [['core/src/compaction/recovery.ts', '|| state.editedAt > state.bracket.seq', '']],
  'reply-check': [['core/src/session/making-room.ts', 'answeredAt <= head', 'true']],
  'batch-id': [['persistence-pg/src/writing.ts', 'session?.stored', 'session && false']],
}

export interface Bundle {
  readonly path: string
  remove(): void
}

/** The worker as one file, which starts several times faster than its modules do. */
export async function bundleWorker(without?: Safeguard): Promise<Bundle> {
  const edited = new Map<string, string>()
  for (const [file, from, to] of without ? SAFEGUARDS[without] : []) {
    const path = join(ROOT, 'packages', file)
    const source = readFileSync(path, 'utf8')
    if (!source.includes(from)) throw new Error(`${file} no longer holds "${from}"; update SAFEGUARDS`)
    edited.set(path, source.replace(from, to))
  }
  const folder = mkdtempSync(join(tmpdir(), 'foldback-crash-'))
  const path = join(folder, 'worker.js')
  await build({
    absWorkingDir: ROOT,
    entryPoints: ['e2e/crash/worker.ts'],
    outfile: path,
    bundle: true,
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: 'none',
    platform: 'node',
    format: 'cjs',
    tsconfig: 'tsconfig.json',
    supported: { 'dynamic-import': false },
    logLevel: 'error',
    plugins: [
      embeddedFromSource,
      {
        name: 'sabotage',
        setup: ({ onLoad }) =>
          onLoad({ filter: /\.ts$/ }, (file) =>
            edited.has(file.path) ? { contents: edited.get(file.path), loader: 'ts' } : undefined,
          ),
      },
    ],
  })
  return { path, remove: () => rmSync(folder, { recursive: true, force: true }) }
}
