import { posix } from 'node:path'

const DRIVE = /^[a-z]:[\\/]/i

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`)
}

/** A transcript may come from another system than ours, so the path itself tells whether it is a Windows one. */
export function resolvePath(cwd: string | undefined, path: string): string {
  const joined = cwd === undefined || /^[/~]/.test(path) || DRIVE.test(path) ? path : `${cwd}/${path}`
  const slashed = DRIVE.test(joined) ? joined.charAt(0).toUpperCase() + joined.slice(1).replaceAll('\\', '/') : joined
  return posix.normalize(slashed).replace(/(?<=.)\/$/, '')
}
