// A shadow sends the client's own request, and runs the session beside it as if it had not.
import { type AssistantMessage, abortable } from '#core'
import type { Attempt } from '#hosts'
import type { Call, ClientRequest } from './call.js'
import type { Outlet } from './outlet.js'
import { replyIn } from './summaries.js'
import { responseWith } from './upstream.js'

/** How long the end of a response waits for the log, so that the client's next request finds the reply there. */
const LOG_WAIT_MS = 1000

/** Logs a reply that is still to come, with what would have been sent for it. */
function rehearse(call: Call, coming: Promise<AssistantMessage | undefined>): Promise<void> {
  return call.relayed.relay.run(async (given) => ({
    async accept(record) {
      const [attempt, reply] = [given as Attempt, await coming]
      if (!reply) return
      const { usage } = reply
      const figures = call.answered(attempt, { purpose: 'reply', usage, shadow: true })
      // Usage is the size of the client's request. Once ours is another, the meter must not take it for ours.
      await record({ ...reply, usage: attempt.state.editedAt < 0 ? usage : undefined }, [figures])
    },
  }))
}

/** Nothing that goes wrong on our side reaches the client. */
export async function runShadow(
  { api, upstream, bytes, body }: ClientRequest,
  outlet: Outlet,
  bind: () => Promise<Call>,
  onError: (error: unknown) => void,
): Promise<void> {
  const response = await upstream.forward(bytes, outlet.signal)
  if (!response.ok || !response.body) return outlet.give(responseWith(response, response.body))
  const coming = replyIn(response.clone(), body, api).catch(() => undefined)
  const rehearsed = bind()
    .then((call) => rehearse(call, coming))
    .catch(onError)
  outlet.open(response)
  for await (const piece of response.body) await outlet.write(piece)
  await abortable(rehearsed, AbortSignal.timeout(LOG_WAIT_MS)).catch(() => undefined)
  await outlet.close()
}
