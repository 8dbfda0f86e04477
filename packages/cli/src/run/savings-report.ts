import { plural } from '#core'
import { type GatewayCall, savingsOf } from '#gateway'
import { type DbFlags, DEFAULT_DB } from '../flags.js'
import { figure } from '../terminal.js'

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

function change({ with: ours, without }: { with: number; without: number }): string {
  const percent = Math.round((100 * (ours - without)) / without)
  return percent === 0 ? 'about the same' : `${Math.abs(percent)}% ${percent < 0 ? 'less' : 'more'}`
}

/** The command that draws the session with the most calls. A server's URL is left out, since it may hold a password. */
function inspection(calls: readonly GatewayCall[], { db, schema }: DbFlags): string {
  if (db === 'memory') return 'Nothing was kept, since --db is memory.'
  const counts = new Map<string, number>()
  for (const { session } of calls) counts.set(session, (counts.get(session) ?? 0) + 1)
  const [[session = ''] = []] = [...counts].sort((a, b) => b[1] - a[1])
  const where = db === (process.env.FOLDBACK_DB ?? DEFAULT_DB) ? [] : ['--db', db.includes('://') ? 'URL' : db]
  const words = [session, '--tenant', calls[0]?.tenant ?? '', ...where, ...(schema ? ['--schema', schema] : [])]
  return `To see what the model saw: foldback inspect ${words.map(quoted).join(' ')} --out session.html`
}

/** What a run saved, in lines for its user. */
export function savingsReport(calls: readonly GatewayCall[], flags: DbFlags & { shadow?: boolean }): string[] {
  if (calls.length === 0) return ['Foldback: no call to a model came through the gateway.']
  const { calls: replies, passes, summaries, retrievals, inputTokens, cost } = savingsOf(calls)
  if (replies === 0)
    return ['Foldback: no call reported its usage, so what was saved is not known.', inspection(calls, flags)]
  const counts = [plural(replies, 'call'), `${passes} ${passes === 1 ? 'pass' : 'passes'}`]
  if (!flags.shadow)
    counts.push(`${summaries} ${summaries === 1 ? 'summary' : 'summaries'}`, plural(retrievals, 'retrieval'))
  const [ours, without] = [inputTokens.with, inputTokens.without].map(figure)
  return [
    `Foldback${flags.shadow ? ', in the shadow' : ''}: ${counts.join(', ')}.`,
    flags.shadow
      ? `Input would have been ${ours} tokens, and was ${without}.`
      : `Input was ${ours} tokens, and would have been about ${without}.`,
    `Net of cache prices and summaries, that ${flags.shadow ? 'would have cost' : 'cost'} ${change(cost)}.`,
    inspection(calls, flags),
  ]
}
