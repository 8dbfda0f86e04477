// Counting against gpt-tokenizer, each run in a fresh process so that neither has a warm cache; and the meter's own cost.
// Usage: npm run bench:counting
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { assistantMessage, Context, MemoryLog } from '#core'
import { countTokens, TiktokenMeter } from '#tokens'
import { history } from '../packages/core/src/conformance/history.js'

const RUNS = 5
const METER_RUNS = 5000

const installed = (path: string): string => readFileSync(new URL(`../node_modules/${path}`, import.meta.url), 'utf8')

const INPUTS: Record<string, () => string> = {
  code: () => installed('ai/dist/index.mjs'),
  // The words of zod's messages in Chinese, Japanese and Korean, in an order that makes few long pieces twice.
  CJK: () => {
    const locales = ['zh-CN', 'zh-TW', 'ja', 'ko'].map((name) => installed(`zod/v4/locales/${name}.js`))
    const words = locales.join('').match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]+/gu) ?? []
    const picks = [...new Uint16Array(Uint8Array.from(noise(40_000)).buffer)]
    return picks.map((pick, index) => words[pick % words.length] + (index % 3 === 2 ? '。' : '')).join('')
  },
  base64: () => noise(150_000).toString('base64'),
  'one letter': () => 'a'.repeat(200_000),
}

const COUNTERS: Record<string, () => Promise<(text: string) => number>> = {
  foldback: async () => countTokens,
  'gpt-tokenizer': async () => {
    const peer = await import('gpt-tokenizer/encoding/o200k_base')
    return (text) => peer.countTokens(text, { disallowedSpecial: new Set() })
  },
}

interface Run {
  readonly loadMs: number
  readonly inputs: Record<string, { tokens: number; megabytesPerSecond: number }>
}

function noise(outputLength: number): Buffer {
  return createHash('shake256', { outputLength }).digest()
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN
}

function timed<Result>(work: () => Result): [ms: number, result: Result] {
  const start = performance.now()
  const result = work()
  return [performance.now() - start, result]
}

async function runOnce(load: () => Promise<(text: string) => number>): Promise<Run> {
  const start = performance.now()
  const count = await load()
  count('Hello')
  const loadMs = performance.now() - start
  const inputs = Object.entries(INPUTS).map(([name, make]) => {
    const text = make()
    const [ms, tokens] = timed(() => count(text))
    return [name, { tokens, megabytesPerSecond: Buffer.byteLength(text) / ms / 1000 }]
  })
  return { loadMs, inputs: Object.fromEntries(inputs) }
}

function compare(): void {
  const run = (name: string): Run =>
    JSON.parse(execFileSync(process.execPath, [...process.execArgv, fileURLToPath(import.meta.url), name]).toString())
  const pairs = Array.from({ length: RUNS }, () => [run('foldback'), run('gpt-tokenizer')] as const)
  const row = (figure: (run: Run) => number) => {
    const [ours, theirs] = [median(pairs.map(([own]) => figure(own))), median(pairs.map(([, peer]) => figure(peer)))]
    return { foldback: ours.toFixed(1), 'gpt-tokenizer': theirs.toFixed(1), ratio: (ours / theirs).toFixed(2) }
  }
  const rows = Object.keys(INPUTS).map((name) => {
    const agree = pairs.every(([own, peer]) => own.inputs[name]?.tokens === peer.inputs[name]?.tokens)
    if (!agree) throw new Error(`the counts of ${name} differ`)
    return [`${name}, MB/s`, row(({ inputs }) => inputs[name]?.megabytesPerSecond ?? Number.NaN)]
  })
  console.table({ ...Object.fromEntries(rows), 'load, ms': row(({ loadMs }) => loadMs) })
}

async function measureMeter(): Promise<void> {
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  await ctx.plugin(TiktokenMeter)
  const meter = ctx.tokenMeter
  const session = await ctx.sessions.open('bench', { model: 'gpt-5' })
  await session.append(history().user('Read them all.').reads(199, 200).messages)
  const usage = { input: meter.measure(session.state), output: 2 }
  await session.appendReply({ ...assistantMessage('Done.'), usage }, session.state.head)
  const { state } = session
  for (const method of ['measure', 'counter'] as const) {
    const ms = median(Array.from({ length: METER_RUNS }, () => timed(() => meter[method](state))[0]))
    console.log(`${method} on ${state.nodes.length} nodes: ${ms.toFixed(4)} ms`)
  }
  await ctx.dispose()
}

const only = COUNTERS[process.argv[2] ?? '']
if (only) console.log(JSON.stringify(await runOnce(only)))
else {
  compare()
  await measureMeter()
}
