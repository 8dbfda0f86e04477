import { Readable } from 'node:stream'
import { userMessage } from '#core'
import { openaiChat } from '#formats'
import { query } from '../e2e/support/postgres-cluster.js'
import { prose } from '../packages/core/src/conformance/history.js'
import { contextOn, figures, type Table, whole } from './storage-figures.js'

function streamOf(words: number): Readable {
  const chunk = (delta: object, finish_reason: string | null) => ({ choices: [{ index: 0, delta, finish_reason }] })
  const pieces = prose(words)
    .split(' ')
    .slice(0, words - 1)
  return Readable.from([...pieces.map((word) => chunk({ content: `${word} ` }, null)), chunk({}, 'stop')])
}

export async function packing(url: string): Promise<Table> {
  const ctx = await contextOn({ url, schema: 'packing' })
  const ratios: string[] = []
  for (const chunks of [100, 2000]) {
    const session = await ctx.sessions.open(String(chunks), { model: 'gpt-5' })
    await session.append(userMessage('Go on.'))
    const before = session.state.head
    await session.step(openaiChat, () => streamOf(chunks))
    const rows = await query(url, `select from packing.events where session = '${chunks}' and first_seq > ${before}`)
    ratios.push(whole((session.state.head - before) / rows.length))
  }
  await ctx.dispose()
  return figures(['Events a row, in replies streamed as 100 and as 2,000 chunks', ratios.join(' and ')])
}
