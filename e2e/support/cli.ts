import { type ChildProcess, spawn } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const COMMAND = join(ROOT, 'dist/cli/bin/foldback.js')
export const SAMPLE = join(ROOT, 'examples/sample-conversation.json')

interface RunOptions {
  cwd?: string
  env?: Record<string, string>
  input?: string | Uint8Array
}

/** Starts the built command. */
export function startFoldback(args: string[], { cwd, env }: RunOptions = {}) {
  return spawn(process.execPath, [COMMAND, ...args], {
    cwd,
    env: { ...process.env, FOLDBACK_DB: undefined, ...env },
  })
}

export async function outcomeOf(child: ChildProcess) {
  const exited = new Promise<number | null>((resolve) => child.on('close', resolve))
  const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), exited])
  return { stdout, stderr, code }
}

/** Runs the built command to its end. */
export function foldback(args: string[], options: RunOptions = {}) {
  const child = startFoldback(args, options)
  child.stdin.on('error', () => undefined).end(options.input)
  return outcomeOf(child)
}

/** A folder that goes when the test ends. */
export function scratchFolder(whenFinished = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'foldback-test-'))
  whenFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}
