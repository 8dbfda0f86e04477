// What the page is given. The page imports these types, so this file imports nothing.

export interface Part {
  readonly label?: string
  readonly text: string
  /** Set if the text is meant to be JSON. The page shows its strings unescaped, and searches both forms. */
  readonly json?: true
  /** Set on a provider's own fields, which are sent with the message but are not its content. */
  readonly aside?: true
  /** A picture, as a `data:` URL. */
  readonly image?: string
}

/** An index into {@link Report.entries}. */
export type EntryId = number

/** One version of something that a request held: a message, the system prompt, or a tool's definition. */
export interface Entry {
  /** The same for all its versions: a message's origin, `system`, or `tool:NAME`. */
  readonly key: string
  readonly who: 'system' | 'tool' | 'user' | 'harness' | 'foldback' | 'assistant' | 'result' | 'error' | 'checkpoint'
  readonly tokens: number
  readonly parts: readonly Part[]
  /** The tool that gave a result, or that a definition describes. */
  readonly tool?: string | undefined
  /** The part of a reply's tokens that is the arguments of its calls. */
  readonly calls?: readonly (readonly [tool: string, tokens: number])[] | undefined
  /** Of a shortened copy: the message as it arrived, and the strategy or keep rule that shortened it. */
  readonly shortened?: { readonly from: EntryId; readonly by: string } | undefined
  /** Of a checkpoint: what it took the place of. */
  readonly behind?: readonly EntryId[] | undefined
  /** Set if Foldback added it, so that the client's own history lacks it. */
  readonly ours?: true | undefined
}

export interface Header {
  readonly model?: string | undefined
  /** Set if a client holds the history, and sends all of it with each request. */
  readonly hostOwned?: boolean | undefined
  readonly system: readonly EntryId[]
  readonly tools: readonly EntryId[]
  readonly systemTokens: number
  readonly toolTokens: number
  readonly window?: number | undefined
  /** The default for that window. {@link Report.thresholds} overrules it. */
  readonly threshold?: number | undefined
}

export interface Usage {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number | undefined
  readonly cacheWrite?: number | undefined
}

/** One request. */
export interface Frame {
  /** The last event before it. */
  readonly head: number
  /** Its messages are the first `shared` of the previous frame, followed by those in `added`. */
  readonly shared: number
  readonly added: readonly EntryId[]
  /** An index into {@link Report.headers}. */
  readonly header: number
  readonly reply?: EntryId | undefined
  /** When the reply was logged, in milliseconds. */
  readonly time?: number | undefined
  /** The provider's figures for this very request. */
  readonly usage?: Usage | undefined
  /** In a shadow, the provider's figures for the client's own request, which was sent in its place. */
  readonly shadowUsage?: Usage | undefined
}

/** A request to a model for a summary. */
export interface SummaryCall {
  readonly model?: string | undefined
  readonly outcome: 'answered' | 'failed' | 'aborted' | 'unanswered'
  readonly error?: string | undefined
  readonly usage?: Usage | undefined
}

interface Edit {
  /** Its first event and its last. */
  readonly seq: number
  readonly end: number
  readonly reason: string
  /** The size of the request on either side of it. */
  readonly before: number
  readonly after: number
  readonly gone: readonly EntryId[]
  readonly made: readonly EntryId[]
  /** The tokens that a cache would have held, or that are new, and that lie at or behind the first place it changed. */
  readonly rewritten: number
}

export interface Pass extends Edit {
  readonly kind: 'pass'
  readonly trigger: string
  readonly outcome: 'committed' | 'skipped' | 'failed' | 'interrupted' | 'open'
  readonly code: string
  readonly threshold?: number | undefined
  /** The size on which the engine decided. It goes by the provider's last usage, and so may differ from `before`. */
  readonly measured?: number | undefined
  readonly summarizer?: string | undefined
  /** What stays beside its checkpoint. Beside the names of keep rules, `rule` may be `pinned`, `recent` or `unnamed`. */
  readonly kept: readonly { readonly rule: string; readonly entries: readonly EntryId[] }[]
  /** Indexes into {@link Report.calls}: those made during it, and the drafts since the pass before. */
  readonly calls: readonly number[]
  /** After so many requests, what it saves has paid for its calls and for the cache that it lost, if their cost is known. */
  readonly paysAfter?: number | undefined
}

/** Whatever changed the history other than by adding to it. */
export type Change =
  | Pass
  | (Edit & { readonly kind: 'undo' /** The `seq` of the pass. */; readonly of: number })
  | (Edit & { readonly kind: 'rewind' | 'thinking' | 'redaction' })

export interface Savings {
  readonly shadow: boolean
  readonly inputTokens: { readonly with: number; readonly without: number }
  /** In tokens of plain input, net of the cache, summaries and retrieval. */
  readonly cost: { readonly with: number; readonly without: number }
}

export interface Totals {
  /** How the user's first message begins. */
  readonly title: string | undefined
  readonly model: string | undefined
  readonly steps: number
  /** The passes that were committed, and not undone. */
  readonly compactions: number
  /** Only a session of the gateway has them. A fork counts none of the calls that it inherited. */
  readonly savings: Savings | undefined
}

export interface Listed {
  readonly id: string
  readonly tenant?: string | undefined
  readonly labels?: Readonly<Record<string, string>>
  readonly parent?: { readonly id: string; readonly relation: 'fork' | 'link' | 'sub-agent' } | undefined
  readonly updatedAt: number
  /** Missing while its log is still being read, or if that cannot be. */
  readonly totals?: Totals | undefined
}

export interface Listing {
  readonly sessions: readonly Listed[]
  /** Gives the older sessions. */
  readonly cursor?: string | undefined
}

/** The lists that only grow as a session goes on. A live page is sent just what it lacks of them. */
export interface Lists {
  readonly entries: readonly Entry[]
  readonly headers: readonly Header[]
  readonly frames: readonly Frame[]
  readonly changes: readonly Change[]
}

export interface Report extends Lists {
  readonly id: string
  readonly parent?: Listed['parent']
  readonly encoding: string
  readonly totals: Totals
  /** The thresholds that passes recorded, by window. */
  readonly thresholds: Readonly<Record<number, number>>
  readonly calls: readonly SummaryCall[]
  /** The request that would be sent next, as a frame after the last. */
  readonly next: Frame
  /** A pass that has started and not ended. */
  readonly open?: Pass | undefined
}

export interface Update extends Report {
  /** Set if the lists go on from those that the page has. */
  readonly continues: boolean
  /** To be sent with the next request for an update. */
  readonly cursor: string
}
