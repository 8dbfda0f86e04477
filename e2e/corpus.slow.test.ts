import { createReadStream } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { verifyLog } from '#core'
import { createFoldback } from '#foldback'
import { codecs, readTranscript } from '#formats'
import { countTokens } from '#tokens'
import { corpusFiles, hasCorpus } from './support/corpus.js'
import { textsIn } from './support/request-text.js'
import { violations } from './support/validate.js'

describe.skipIf(!hasCorpus)('a real transcript', () => {
  it.for(corpusFiles())('compacts to a valid request that fits, in every format: $file', async ({ path }) => {
    const transcript = await readTranscript(createReadStream(path))
    const ctx = await createFoldback({ db: 'memory' })
    for (const window of [16_000, 32_000, 128_000]) {
      const session = await ctx.sessions.open(`${window}`)
      await session.import(transcript)
      await session.setHeader({ window })
      for (const codec of Object.values(codecs)) {
        const { body } = await session.prepare(codec)
        expect(violations(codec.name, body)).toEqual([])
        expect(countTokens(textsIn(body).join('\n'), 'o200k_base')).toBeLessThanOrEqual(window * 0.875)
      }
      expect(await session.originals()).toEqual(
        transcript.entries.flatMap(({ kind, message }) => (kind === 'message' ? [message] : [])),
      )
      expect(await verifyLog(session.log)).toMatchObject({ ok: true })
    }
    await ctx.dispose()
  })
})
