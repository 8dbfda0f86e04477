import { execSync } from 'node:child_process'
import { statSync } from 'node:fs'

const folder = new URL('../peers/', import.meta.url)
const changedAt = (path: string): number => statSync(new URL(path, folder), { throwIfNoEntry: false })?.mtimeMs ?? 0

// The peers are a package of their own, so that installing Foldback never brings them.
if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  execSync('npm ci --ignore-scripts --no-audit --no-fund', { cwd: folder, stdio: ['ignore', 2, 2] })
}

export const { dsh } = await import('../peers/dsh.js')
export const { langchain } = await import('../peers/langchain.js')
