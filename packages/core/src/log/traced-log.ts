import { Activity } from '../observing/activity.js'
import type { SessionLog } from './log.js'

async function* toLastPage(pages: AsyncIterable<unknown>, activity: Activity): AsyncIterable<unknown> {
  try {
    yield* pages
  } catch (error) {
    activity.end({ error })
    throw error
  } finally {
    activity.end()
  }
}

/** Ends the activity when what a method returned has settled, or has been read. */
function ending(activity: Activity, result: unknown): unknown {
  if (Symbol.asyncIterator in Object(result)) return toLastPage(result as AsyncIterable<unknown>, activity)
  Promise.resolve(result).then(
    () => activity.end(),
    (error) => activity.end({ error }),
  )
  return result
}

/** The same log, with a span and a duration for each call. It is a proxy, so that it has just the methods that `log` has. */
export function tracedLog(log: SessionLog, session: string): SessionLog {
  const attributes = { 'gen_ai.conversation.id': session }
  return new Proxy(log, {
    get(_, name) {
      const member: unknown = Reflect.get(log, name)
      if (typeof member !== 'function' || typeof name !== 'string' || name in Object.prototype) return member
      return (...parameters: unknown[]) => {
        const activity = new Activity({
          name: `foldback.log.${name}`,
          duration: 'foldback.log.duration',
          dimensions: { 'foldback.log.operation': name },
          attributes,
          trace: 'within',
        })
        if (activity.isIdle) return member.apply(log, parameters)
        return ending(
          activity,
          activity.run(() => member.apply(log, parameters)),
        )
      }
    },
  })
}
