import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { figures, inNewProcess, type Table, whole } from './storage-figures.js'

export async function starting(): Promise<Table> {
  const folder = mkdtempSync(join(tmpdir(), 'foldback-bench-'))
  const start = async (what: string): Promise<[string, string]> => {
    const { ms, mb } = await inNewProcess({ folder }, 'a', 'start')
    return [what, `${(ms / 1000).toFixed(1)} s, ${whole(mb)} MB`]
  }
  try {
    return figures(await start('Embedded, first start'), await start('Embedded, a later start'))
  } finally {
    rmSync(folder, { recursive: true })
  }
}
