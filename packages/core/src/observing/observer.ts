import type { Attributes } from '@opentelemetry/api'
import type { Logger } from 'pino'
import type { SessionName } from '../model/names.js'
import { type Activity, type Operation, traced } from './activity.js'
import type { Waiting, Waits } from './waits.js'

export interface ObserverSetting {
  readonly logger: Logger
  readonly waits: Waits
  readonly captureContent: boolean
}

/** Tells of one session's work: in spans, in log lines and in the context's `waiting$`. */
export class Observer {
  readonly logger: Logger
  readonly capturesContent: boolean
  /** What every span of the session carries. */
  readonly attributes: Attributes
  readonly #waits: Waits
  readonly #names: Pick<Waiting, 'session' | 'tenant'>

  constructor(session: SessionName, { logger, waits, captureContent }: ObserverSetting) {
    const { tenant } = session
    this.#names = { session: session.id, ...(tenant !== undefined && { tenant }) }
    this.#waits = waits
    this.logger = logger.child(this.#names)
    this.capturesContent = captureContent
    this.attributes = { 'gen_ai.conversation.id': session.id, 'foldback.tenant': tenant }
  }

  trace<T>(operation: Operation, work: (activity: Activity) => Promise<T>): Promise<T> {
    return traced({ ...operation, attributes: { ...this.attributes, ...operation.attributes } }, work)
  }

  /** Tells `waiting$` that `work` is being waited for. */
  async whileWaiting<T>(what: Pick<Waiting, 'why' | 'trigger'>, work: () => Promise<T>): Promise<T> {
    const stop = this.#waits.start({ ...this.#names, ...what })
    try {
      return await work()
    } finally {
      stop()
    }
  }

  /** Waits for work that another has begun, and that has a span of its own elsewhere. */
  waitFor<T>(why: 'draft' | 'lock', work: () => Promise<T>): Promise<T> {
    const dimensions = { 'foldback.wait.why': why }
    return this.trace({ name: 'foldback.wait', duration: 'foldback.wait.duration', dimensions }, () =>
      this.whileWaiting({ why }, work),
    )
  }
}
