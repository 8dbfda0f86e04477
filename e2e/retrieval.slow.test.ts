import { createReadStream } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { assistantMessage, isOffloaded, readOriginals, refTo } from '#core'
import { createFoldback } from '#foldback'
import { codecs, openaiChat, readTranscript } from '#formats'
import { RetrieveContext } from '#tools'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { corpusFiles, hasCorpus } from './support/corpus.js'
import { readThroughTool } from './support/retrieval.js'
import { violations } from './support/validate.js'

const PASSES = 10
const REF = /\bref (\d+-[0-9a-f]{5})\b/g

function contentOf({ blocks }) {
  const content = blocks.map((block) =>
    block.type === 'media' ? block : (block.text ?? block.arguments ?? JSON.stringify(block.value)),
  )
  return content.length > 0 ? content : ['']
}

it('shows the model each page whole, though reading on keeps the window under pressure', async () => {
  const ctx = await createFoldback({ db: 'memory', pruner: { thresholdChars: 500, headChars: 100, tailChars: 100 } })
  await ctx.plugin(RetrieveContext)
  const session = await ctx.sessions.open('s', { model: 'gpt-4o', window: 16_000 })
  const giant = prose(30_000)
  await session.append(history().user('go').calls('read').results(giant).messages)
  const [[, ref]] = JSON.stringify((await session.prepare(openaiChat)).body).matchAll(REF)
  let seen = ''
  for (let cursor = null, page = 0; cursor !== undefined; page++) {
    const call = {
      type: 'tool-call',
      id: `r${page}`,
      name: 'retrieve_context',
      arguments: JSON.stringify({ ref, cursor }),
    }
    await session.append(assistantMessage([call]))
    await session.append(await ctx.tools.run(session, call))
    for (const codec of Object.values(codecs))
      expect(violations(codec.name, (await session.prepare(codec)).body)).toEqual([])
    const [, content, footer] = session.state.nodes.at(-1).message.blocks
    seen += content.text
    cursor = /cursor "(.*)"/.exec(footer.text)?.[1]
  }
  expect(seen).toBe(giant)
  expect(session.state.lastBracket).toMatchObject({ trigger: 'pressure', outcome: 'committed' })
  await ctx.dispose()
})

describe.skipIf(!hasCorpus)('after ten chained compactions of a real transcript', () => {
  it.for(corpusFiles())('every ref resolves, and every original comes back exactly: $file', async ({ path, bytes }) => {
    const { entries } = await readTranscript(createReadStream(path))
    const messages = entries.flatMap(({ kind, message }) => (kind === 'message' ? [message] : []))
    const ctx = await createFoldback({ db: 'memory' })
    await ctx.plugin(RetrieveContext)
    const session = await ctx.sessions.open('s', { model: 'gpt-4o', window: 32_000 })

    const refs = new Set<string>()
    let last: string[] = []
    let committed = 0
    for (let pass = 0, next = 0; pass < PASSES; pass++) {
      let end = Math.ceil((messages.length * (pass + 1)) / PASSES)
      while (messages[end]?.role === 'tool') end++
      await session.append(messages.slice(next, end))
      next = end
      if ((await ctx.compaction.compactNow(session)).outcome === 'committed') committed++
      const request = JSON.stringify((await session.prepare(openaiChat)).body)
      last = [...request.matchAll(REF)].map(([, ref]) => ref)
      for (const ref of last) refs.add(ref)
    }
    // Small files do not hold enough for ten.
    if (bytes > 1_000_000) expect(committed).toBe(PASSES)

    for (const ref of refs) {
      const call = { type: 'tool-call', id: 'r', name: 'retrieve_context', arguments: JSON.stringify({ ref }) }
      expect(await ctx.tools.run(session, call)).not.toHaveProperty('isError')
    }
    // From the last request alone, a model can reach all that is not whole in it.
    const reached = new Map()
    for (const ref of new Set(last)) {
      for (const [own, blocks] of (await readThroughTool(ctx, session, ref)).originals) reached.set(own, blocks)
    }
    const whole = session.state.nodes.filter(({ message }) => !message.blocks.some(isOffloaded))
    const shown = new Set(whole.map(({ seq }) => seq))
    for (const { seq, message } of await readOriginals(session.log)) {
      if (!shown.has(seq)) expect(reached.get(refTo(seq, message)), `event ${seq}`).toEqual(contentOf(message))
    }
    await ctx.dispose()
  })
})
