import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { Context } from '#core'
import { PostgresLog, type PostgresLogOptions } from '#persistence-pg'

/** A line of the report. A figure with a target says whether it met it. */
export interface Figure {
  readonly what: string
  readonly value: string
  readonly target?: { readonly text: string; readonly met: boolean }
}

export function atMost(most: number, value: number): Figure['target'] {
  return { text: `at most ${most}`, met: value <= most }
}

/** A table of docs/benchmarks-storage.md, or some of its rows. */
export interface Table {
  readonly titles: readonly string[]
  readonly rows: readonly (readonly string[])[]
}

export function tableRow(cells: readonly string[]): string {
  return `| ${cells.join(' | ')} |`
}

export function tableHead(titles: readonly string[]): string {
  return `${tableRow(titles)}\n${tableRow(titles.map(() => '---'))}`
}

/** Rows of the table that holds the figures which stand alone. */
export function figures(...rows: [what: string, value: string][]): Table {
  return { titles: ['Figure', 'Measured'], rows }
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString('en')
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export type Task = 'start' | 'open' | 'step'
export type Cost = Record<'ms' | 'mb' | 'nodes', number>

/** Peak memory belongs to a process, so each such figure needs its own. */
export async function inNewProcess(log: PostgresLogOptions, session: string, task: Task): Promise<Cost> {
  const worker = fileURLToPath(new URL('storage-worker.ts', import.meta.url))
  const args = [...process.execArgv, worker, JSON.stringify(log), session, task]
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout)
}

export async function contextOn(log: PostgresLogOptions): Promise<Context> {
  const ctx = new Context()
  await ctx.plugin(PostgresLog, log)
  return ctx
}
