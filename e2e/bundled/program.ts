// Uses each part of Foldback that needs more than its code, and prints what came of it. bundled.slow.test.ts bundles it.
import { gzipSync } from 'node:zlib'
import { countTokens, createFoldback, openaiChat, readTranscript, textOf, userMessage } from 'foldback'
import { gateway } from 'foldback/gateway'

async function main(): Promise<object> {
  const ctx = await createFoldback({ db: 'data', retrieval: true })
  const session = await ctx.sessions.open('a', { model: 'gpt-5', window: 8000 })
  const transcript = [
    { role: 'user', content: 'Read the log.' },
    { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'bash', arguments: '{"command":"cat log"}' } }] },
    { role: 'tool', tool_call_id: 'a', content: `${'all is well\n'.repeat(50_000)}error 42\n${'fine\n'.repeat(9000)}` },
  ]
  await session.import(await readTranscript(gzipSync(JSON.stringify(transcript))))
  await session.step(openaiChat, () => ({ choices: [{ message: { role: 'assistant', content: 'Done.' } }] }))
  const call = {
    type: 'tool-call',
    id: 'b',
    name: 'retrieve_context',
    arguments: '{"pattern":"er+or \\\\d+"}',
  } as const
  const found = textOf(await ctx.tools.run(session, call)).includes('error 42')
  await ctx.dispose()

  const guest = await createFoldback({ db: { folder: 'data', shared: true } })
  const reopened = await guest.sessions.get('a')
  await reopened.append(userMessage('Thanks.'))
  const messages = (await reopened.originals()).length
  await guest.dispose()

  const tokens = (['o200k_base', 'cl100k_base', 'claude'] as const).map((table) => countTokens('Hello there', table))
  return { found, messages, tokens, gateway: typeof gateway }
}

main().then((outcome) => console.log(JSON.stringify(outcome)))
