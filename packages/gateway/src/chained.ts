// With `previous_response_id` the provider holds the history, and a request passes as it is. But the first response of
// such a chain was asked for with our tools. If it called one beside the client's, the provider waits for that result too.
import { type Abortable, type Context, digest, type Fields, isWithheld, type Labels, stepsOf } from '#core'
import { asList } from '#formats'
import { RESPONSES, writeResult } from '#hosts'

/** The label of the session that holds the results which this response waits for. */
export function owing(responseId: unknown): Labels {
  return { 'foldback.owes': digest(responseId ?? '').slice(0, 16) }
}

/** The request with our results before the client's own. Undefined if the response that it follows waits for none. */
export async function withOwedResults(
  { sessions }: Context,
  body: Fields,
  { signal }: Abortable,
): Promise<Fields | undefined> {
  for await (const { id } of sessions.list({ labels: owing(body.previous_response_id), signal })) {
    const { nodes } = (await sessions.get(id, { signal })).state
    const { first, exchanges = [] } = stepsOf(nodes).findLast((step) => step.exchanges.length > 0) ?? {}
    const owed = exchanges.flatMap(({ call, result }) =>
      result?.message.role === 'tool' && isWithheld(first?.message, call.id)
        ? writeResult(RESPONSES.codec, call, result.message)
        : [],
    )
    const { input } = body
    const given = typeof input === 'string' ? [{ role: 'user', content: input }] : asList(input)
    if (owed.length > 0) return { ...body, input: [...owed, ...given] }
  }
  return undefined
}
