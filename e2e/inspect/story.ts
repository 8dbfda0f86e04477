// Sessions for the page's tests.
import type { Context, Header, Message, Session } from '#core'
import { openaiChat } from '#formats'
import { history, prose } from '../../packages/core/src/conformance/history.js'
import { png } from '../support/media.js'

export const HOSTILE = '</script><script>window.ran = 1</script><img src=x onerror="window.ran = 2"><!--'
export const ENGINE = { thresholdTokens: 6000, draftAhead: false }

/** Appends as an agent would: each reply is a step, before which the engine may run. */
export async function play(session: Session, { messages }: { messages: readonly Message[] }): Promise<void> {
  for (const message of messages) {
    if (message.role !== 'assistant') await session.append(message)
    else await session.appendReply(message, (await session.prepare(openaiChat)).basis)
  }
}

/** 33 steps with a picture, a secret that is summarized away, and a result that is cut on arrival. */
export async function story(ctx: Context, id = HOSTILE): Promise<Session> {
  const header: Header = {
    window: 10_000,
    model: 'gpt-5',
    system: `Answer in the manner of a lighthouse keeper. ${HOSTILE}`,
    tools: [{ name: 'bash', description: 'Runs a command in a sandbox.' }, { name: HOSTILE }],
  }
  const session = await ctx.sessions.open(id, header)
  const picture = { type: 'media', mediaType: 'image/png', data: png(8, 8) } as const
  await play(
    session,
    history()
      .add({ role: 'user', source: 'human', blocks: [{ type: 'text', text: 'Find the leak at the café.' }, picture] })
      .calls(['bash', { command: 'env |\ngrep "pass"' }])
      .results(`${prose(200)}\nthe quiet word is\r\n  swordfish\n${HOSTILE}\n${prose(100)}`)
      .reads(30, 200)
      .calls(HOSTILE)
      .results(`${prose(6000)}\nneedle in the middle\n${prose(6000)}`)
      .says('Found it.'),
  )
  return session
}
