import { execFileSync, spawnSync } from 'node:child_process'
import { mkdtempSync, rmdirSync, statfsSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const ROOMY = 'size=4g'
const TRIES = 50

/** A file system in memory that can be made full at will. It takes only as much memory as it holds. */
export class SmallDisk {
  private constructor(readonly path: string) {}

  /** Undefined where this user may not mount one. */
  static mount(): SmallDisk | undefined {
    const path = mkdtempSync(join(tmpdir(), 'foldback-disk-'))
    if (spawnSync('mount', ['-t', 'tmpfs', '-o', ROOMY, 'tmpfs', path]).status === 0) return new SmallDisk(path)
    rmdirSync(path)
    return undefined
  }

  /** Shrinks it to what it holds. That is refused if a file has grown since it was measured. */
  fill(): void {
    for (let tries = 0; tries < TRIES; tries++) {
      const { blocks, bfree, bsize } = statfsSync(this.path)
      if (spawnSync('mount', ['-o', `remount,size=${(blocks - bfree) * bsize}`, this.path]).status === 0) return
    }
    throw new Error(`${this.path} could not be shrunk`)
  }

  makeRoom(): void {
    execFileSync('mount', ['-o', `remount,${ROOMY}`, this.path])
  }

  remove(): void {
    execFileSync('umount', ['--lazy', this.path])
    rmdirSync(this.path)
  }
}
