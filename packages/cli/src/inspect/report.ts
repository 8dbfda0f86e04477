// What the page is given. The page imports these types, so this file imports nothing.

export interface Part {
  readonly label?: string
  readonly text: string
  /** A picture, as a `data:` URL. */
  readonly image?: string
}

/** One message event. */
export interface Entry {
  readonly seq: number
  readonly origin: number
  readonly who: 'user' | 'harness' | 'assistant' | 'result' | 'error' | 'checkpoint'
  readonly tokens: number
  readonly parts: readonly Part[]
  /** For a checkpoint, the origins of the messages behind it. */
  readonly behind?: readonly number[]
}

/** One request. The last is the one that would be sent next. */
export interface Frame {
  /** The request's messages are the first `shared` of the previous frame, followed by the seqs in `added`. */
  readonly shared: number
  readonly added: readonly number[]
  /** In the order of `Report.kinds`. */
  readonly tokens: readonly number[]
  readonly window?: number | undefined
  readonly threshold?: number | undefined
  /** An index into `Report.headers`. */
  readonly header: number
  readonly reply?: number | undefined
}

/** A compaction, an undo or a rewind. */
export interface Pass {
  /** The first frame after it. */
  readonly frame: number
  readonly trigger: string
  readonly outcome: string
  readonly reason: string
  readonly saved: number
  /** The tokens of the new surface that a provider's cache no longer holds. */
  readonly rewritten: number
  /** The calls to a model for its summary, drafts included, and their usage. */
  readonly summary: { readonly calls: number; readonly input: number; readonly output: number }
}

export interface Report {
  readonly session: string
  readonly model: string | undefined
  readonly encoding: string
  readonly kinds: readonly string[]
  /** False if no compaction has recorded its threshold. The chart then draws the default threshold. */
  readonly thresholdLogged: boolean
  readonly headers: readonly (readonly Part[])[]
  readonly entries: readonly Entry[]
  readonly frames: readonly Frame[]
  readonly passes: readonly Pass[]
}
