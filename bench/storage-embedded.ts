import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Figure, inNewProcess, whole } from './storage-figures.js'

export async function starting(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), 'foldback-bench-'))
  const start = async (what: string): Promise<Figure> => {
    const { ms, mb } = await inNewProcess({ folder }, 'a', 'start')
    return { what, value: `${(ms / 1000).toFixed(1)} s, ${whole(mb)} MB` }
  }
  try {
    return [await start('Embedded, first start'), await start('Embedded, a later start')]
  } finally {
    rmSync(folder, { recursive: true })
  }
}
