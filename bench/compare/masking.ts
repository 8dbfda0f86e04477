import type { ChatMessage } from '#cli'

const RESULTS_KEPT = 10
const MASK = '[Old output left out]'

/** Plain masking: in every request, all results but the newest few give way to a note. */
export function* masked(requests: Iterable<readonly ChatMessage[]>): Iterable<ChatMessage[]> {
  for (const request of requests) {
    let old = request.filter(({ role }) => role === 'tool').length - RESULTS_KEPT
    yield request.map((message) => (message.role === 'tool' && old-- > 0 ? { ...message, content: MASK } : message))
  }
}
