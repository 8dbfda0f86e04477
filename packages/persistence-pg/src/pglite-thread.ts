// The thread in which the embedded database runs. It answers each request with one report, in order.
import { Blob } from 'node:buffer'
import { parentPort, workerData } from 'node:worker_threads'
import { PGlite } from '@electric-sql/pglite'
import type { PgliteFiles } from './pglite-files.js'

export interface Start extends Omit<PgliteFiles, 'thread'> {
  readonly dataDir: string
}

/** Whole messages of the wire protocol. */
export type Request = Uint8Array | 'close'
export type Report = { readonly answer: Uint8Array } | { readonly failure: string }

/** Node has it, but its types come only with those of the DOM. */
declare const WebAssembly: { compile(bytes: Uint8Array): Promise<object> }

/** A server's defaults would nearly double the memory of every start, and let the WAL grow to a gigabyte. */
const SETTINGS = ['shared_buffers=16MB', 'min_wal_size=32MB', 'max_wal_size=64MB']
/** A line of Postgres's log after which it exits. Other lines may quote the conversation. */
const LAST_WORDS = /^\S+ \S+ \S+ \[\d+\] (?:PANIC|FATAL): +(.*)/
/** The number by which Emscripten's file system reports a full disk. */
const ENOSPC = 51
const DONE = { answer: new Uint8Array() }

let lastWords: string | undefined
let isRunning = false

function report(outcome: Report): void {
  parentPort?.postMessage(outcome)
}

function fail(error?: unknown): never {
  const { errno, message } = Object(error)
  report({ failure: lastWords ?? (errno === ENOSPC ? 'No space left on device' : (message ?? `error ${errno}`)) })
  process.exit()
}

function onStderr(line: string): boolean {
  lastWords ??= LAST_WORDS.exec(line)?.[1]
  // PGlite would ignore the exit that follows, and call the dead Postgres again and again, for good.
  if (isRunning && lastWords) fail()
  return false
}

async function serve({ dataDir, postgres, initdb, shared }: Start): Promise<void> {
  const pglite = await PGlite.create({
    dataDir,
    pgliteWasmModule: await WebAssembly.compile(postgres),
    initdbWasmModule: await WebAssembly.compile(initdb),
    fsBundle: new Blob([shared]),
    initDbStartParams: SETTINGS.flatMap((each) => ['-c', each]),
    onStderr,
  })
  ;[isRunning, lastWords] = [true, undefined]
  parentPort?.on('message', (request: Request) => {
    if (request === 'close') pglite.close().then(() => report(DONE), fail)
    else report({ answer: pglite.execProtocolRawSync(request) })
  })
  report(DONE)
}

serve(workerData).catch(fail)
