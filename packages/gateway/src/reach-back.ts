// After a client has compacted by itself, its history is another conversation, in a linked session. Where the client
// says that the two are one, what retrieval does not find in the new session it looks for in the earlier ones.
import { type Abortable, type Context, hasCode, type Session, type Tool, type ToolOutput } from '#core'
import { retrieveTool } from '#tools'
import type { Identity } from './identity.js'

/** The label of a session whose client has said so. */
export const RESUMES = { 'foldback.resumes': 'true' }

/** The other conversations under the client's id, the newest first. */
async function* earlier(
  { sessions }: Context,
  who: Identity,
  { id }: Session,
  options: Abortable,
): AsyncIterable<Session> {
  if (id === who.session) return
  if (!who.resumes && !(await sessions.info(id, options))?.labels?.['foldback.resumes']) return
  for await (const other of sessions.list({ parent: who.session, signal: options.signal })) {
    if (other.parent?.relation === 'link' && other.id !== id) yield await sessions.get(other.id, options)
  }
  yield await sessions.get(who.session, options)
}

async function found(page: Promise<ToolOutput & { noMatch?: boolean }>): Promise<boolean> {
  try {
    return !(await page).noMatch
  } catch (error) {
    if (hasCode(error, 'not-found')) return false
    throw error
  }
}

export function reachingBack(tool: Tool, ctx: Context, who: Identity): Tool {
  return {
    ...tool,
    async run(call, session, options) {
      const own = tool.run(call, session, options)
      if (await found(own)) return own
      for await (const other of earlier(ctx, who, session, options)) {
        // Nothing of that session is in the model's context, so its surface is searched too.
        const page = retrieveTool(ctx, { all: true }).run(call, other, options)
        if (await found(page)) return page
      }
      return own
    },
  }
}
