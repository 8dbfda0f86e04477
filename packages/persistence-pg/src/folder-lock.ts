import { randomUUID } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { FoldbackError, sleep } from '#core'
import { codeOf } from './faults.js'
import { fateOf, type ProcessIdentity, thisProcess } from './process-identity.js'

const LONGEST_PAUSE_MS = 50

interface Claim extends ProcessIdentity {
  readonly file: string
  readonly since: string
}

/**
 * Takes the lock that `claims`, a directory, stands for, and returns what releases it.
 *
 * A process files its claim, then looks: if there is no other, it holds the lock. Of two that claim at once, at least
 * one sees the other. No name is used twice, so clearing away a dead process's claim can never hit a live one.
 */
export async function lockFolder(claims: string, waitMs: number, signal: AbortSignal): Promise<() => void> {
  mkdirSync(claims, { recursive: true })
  const deadline = performance.now() + waitMs
  for (;;) {
    let [rival] = standingClaims(claims)
    if (!rival) {
      const own = fileClaim(claims)
      const withdraw = (): void => rmSync(own, { force: true })
      rival = standingClaims(claims).find(({ file }) => file !== own)
      if (!rival) return withdraw
      withdraw()
    }
    if (performance.now() >= deadline) throw heldBy(rival, dirname(claims))
    await sleep(Math.random() * LONGEST_PAUSE_MS, signal)
  }
}

function fileClaim(claims: string): string {
  const draft = join(claims, randomUUID())
  writeFileSync(draft, JSON.stringify({ ...thisProcess(), since: new Date().toISOString() }))
  // Renaming makes it appear whole.
  renameSync(draft, `${draft}.json`)
  return `${draft}.json`
}

/** The oldest first. It removes those of dead processes. */
function standingClaims(claims: string): Claim[] {
  const standing: Claim[] = []
  for (const name of readdirSync(claims).filter((name) => name.endsWith('.json'))) {
    const file = join(claims, name)
    const claim = readClaim(file)
    if (claim && fateOf(claim) !== 'dead') standing.push(claim)
    else rmSync(file, { force: true })
  }
  return standing.sort((a, b) => a.since.localeCompare(b.since))
}

/** Undefined if it has just been withdrawn, or was torn by a power cut, which its owner did not survive either. */
function readClaim(file: string): Claim | undefined {
  try {
    return { ...JSON.parse(readFileSync(file, 'utf8')), file }
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return undefined
    throw error
  }
}

function heldBy(claim: Claim, folder: string): FoldbackError {
  const holder = `process ${claim.pid} on ${claim.host}, since ${claim.since}`
  const advice =
    fateOf(claim) === 'unknown'
      ? `that is another machine or container: if the process has ended, remove ${claim.file}`
      : 'wait for it, or let both use a Postgres server'
  return new FoldbackError('database-locked', `the embedded database in ${folder} is held by ${holder}; ${advice}`)
}
