// `npm start`: the three things that Foldback is for. It needs no key and no server.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { openaiChat } from 'foldback'
import { bytesOf, compared, heading, lastEvents, outline, say, sizeOf } from './print.js'
import { compactor, logOnly, openSample, WINDOW } from './workers.js'

/** Asks for the next request, as an agent does before each call to its model. */
async function compact(folder: string): Promise<string> {
  heading(`1. Compact a conversation that has outgrown a window of ${WINDOW.toLocaleString('en')} tokens`)
  const ctx = await compactor(folder)
  const session = await openSample(ctx, 'tour')
  say('Before', sizeOf(ctx, session))

  const { body } = await session.prepare(openaiChat)
  say('After', sizeOf(ctx, session), ...outline(session))
  say('Log', `still holds all ${(await session.originals()).length} originals`)
  const request = JSON.stringify(body)
  say('Request', bytesOf(request))
  await ctx.dispose()
  return request
}

/** The request is a function of the log, so a worker with no engine can tell what the model was sent. */
async function replay(folder: string, sent: string): Promise<void> {
  heading('2. Replay it from the log alone, with no engine, tokenizer or model')
  const ctx = await logOnly(folder)
  const session = await ctx.sessions.get('tour')
  say('Request', compared(JSON.stringify(await session.replay(openaiChat)), sent))
  await ctx.dispose()
}

/** The log holds all that it takes to finish a compaction, so no summary is paid for twice. */
async function killAndRecover(folder: string, sent: string): Promise<void> {
  heading('3. Kill a worker in the middle of the same compaction, and recover')
  const [code, signal] = await once(fork(new URL('doomed.ts', import.meta.url), [folder, 'crashed']), 'exit')
  if (signal !== 'SIGKILL') throw new Error(`The worker was not killed: it exited with ${code}.`)

  const ctx = await logOnly(folder)
  const session = await ctx.sessions.get('crashed')
  say('Killed', `by ${signal}; the log ends with ${await lastEvents(session, 2)}`)

  const recovery = await session.recover()
  say('Recover', `${recovery?.outcome}, with no engine; the log ends with ${await lastEvents(session, 1)}`)
  say('Request', compared(JSON.stringify(await session.replay(openaiChat)), sent))
  await ctx.dispose()
}

const folder = await mkdtemp(join(tmpdir(), 'foldback-tour-'))
try {
  const sent = await compact(folder)
  await replay(folder, sent)
  await killAndRecover(folder, sent)
} finally {
  await rm(folder, { recursive: true })
}
