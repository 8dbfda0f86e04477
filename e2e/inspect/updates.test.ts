// What the gateway sends to a live page.
import { expect, it, onTestFinished } from 'vitest'
import { assistantMessage, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { LiveReports } from '../../packages/cli/src/inspect/live-reports.js'
import { reportOf } from '../../packages/cli/src/inspect/replay.js'
import { history, prose } from '../../packages/core/src/conformance/history.js'
import { ENGINE, play } from './story.js'

const A = { id: 'a' }

async function watched() {
  const ctx = await createFoldback({ db: 'memory', engine: ENGINE })
  onTestFinished(() => ctx.dispose())
  return { ctx, session: await ctx.sessions.open('a', { window: 10_000 }), reports: new LiveReports(ctx) }
}

it('the updates of two workers in turn add up to the whole report, with nothing sent twice', async () => {
  const { ctx, session, reports } = await watched()
  const workers = [reports, new LiveReports(ctx)]
  const updates = []
  for (const [index, message] of history().user('Go.').reads(16, 400).messages.entries()) {
    await session.setHeader({ system: 'Between two updates.' })
    await play(session, { messages: [message] })
    // Some of these are replaced before any request has them.
    if (index % 3 === 0) await session.setHeader({ system: `It is ${index} o'clock.` })
    if (index % 5 === 0) await session.setHeader({ tools: [{ name: `tool${index}` }] })
    updates.push(await workers[index % 2].update(A, updates.at(-1)?.cursor))
  }
  const whole = await reportOf(ctx, 'a')
  expect(whole.changes.length).toBeGreaterThan(0)
  for (const list of ['entries', 'headers', 'frames', 'changes'])
    expect(updates.flatMap((update) => update[list])).toEqual(whole[list])
  expect(await workers[1].update(A, updates.at(-1).cursor)).toBeUndefined()
})

it.each([
  ['a redaction', ({ ctx }) => ctx.sessions.redact('swordfish', { all: true })],
  [
    'usage that corrects the meter',
    async ({ ctx, session }) => {
      for (let step = 0; step < 3; step++) {
        await session.append(userMessage(prose(400)))
        const { basis } = await session.prepare(openaiChat)
        const usage = { input: Math.round(1.2 * ctx.tokenMeter.estimate(session.state)), output: 1 }
        await session.appendReply({ ...assistantMessage('Yes.'), usage }, basis)
      }
    },
  ],
])('after %s, all is sent again', async (_, happen) => {
  const { ctx, session, reports } = await watched()
  await session.append(userMessage(`swordfish ${prose(2000)}`))
  const first = await reports.update(A)
  await happen({ ctx, session })
  const { continues, entries } = await reports.update(A, first.cursor)
  expect([continues, entries]).toEqual([false, (await reportOf(ctx, 'a')).entries])
  expect(entries[0]).not.toEqual(first.entries[0])
})
