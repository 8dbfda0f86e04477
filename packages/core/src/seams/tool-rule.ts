import type { Exchange } from '../model/pairing.js'

/** Lines of a file, counted from 1, both ends included. */
export interface LineRange {
  readonly from: number
  readonly to: number
}

/** What a tool call did. A path is normalised, and absolute if the working directory is known. */
export type Effect =
  /** `lines` is what the result shows; it is missing if that cannot be told. `whole` if it shows all of the file. */
  | { readonly kind: 'read'; readonly path: string; readonly lines?: LineRange | undefined; readonly whole?: boolean }
  /** A change after which the call does not show all of the file. `removed` is the texts that it is known to replace. */
  | { readonly kind: 'edit'; readonly path: string; readonly removed?: readonly string[] | undefined }
  /** The whole file was written, or deleted. */
  | { readonly kind: 'write' | 'delete'; readonly path: string }
  | { readonly kind: 'run'; readonly command: string; readonly cwd?: string | undefined }

export type FileEffect = Exclude<Effect, { kind: 'run' }>

/** The text of a result, without line numbers and without the frame that its tool puts around every result. */
export interface Shown {
  /** Of the file, or of the command's output. */
  readonly lines: readonly string[]
  /** Whatever else it holds, such as a harness's reminder. A block that is not text stands here as its hash. */
  readonly notes?: readonly string[] | undefined
  /** The harness left some of the output out. */
  readonly truncated?: boolean | undefined
}

/**
 * What a call means to the conversation, which decides how a pass keeps it. `looks` only reads. `acts` may change the
 * world, so its answer is kept as a receipt. `plans` holds the whole plan, `asks` brings the user's own words, and
 * `instructs` loads instructions or tools that hold from then on.
 */
export type Purpose = 'looks' | 'acts' | 'plans' | 'asks' | 'instructs'

export interface Outcome {
  /** If no rule says, it is guessed from the call's name and shape. */
  readonly purpose?: Purpose | undefined
  /** Empty for a tool that no rule knows. */
  readonly effects: readonly Effect[]
  /** From the result's error flag, or from an exit code in its text. `unknown` while there is no real result. */
  readonly status: 'ok' | 'failed' | 'unknown'
  /** Missing if the result is a placeholder, or only acknowledges a change. */
  readonly shown?: Shown | undefined
  /** Where the call left a shell that outlives it. */
  readonly cwd?: string | undefined
}

/** A call, as a rule sees it. */
export interface ToolUse {
  /** As the model wrote them. */
  readonly arguments: string
  /** The arguments, parsed. Empty if they are not a JSON object. */
  readonly input: Readonly<Record<string, unknown>>
  /** The result's text, or what is left of it. Empty while there is none. */
  readonly output: string
  readonly shortened: boolean
}

/** One row in the table of what tools do. */
export interface ToolRule {
  readonly names: readonly string[]
  /** Paths may be relative. Undefined passes the call on to the next rule with its name. */
  interpret(use: ToolUse): (Partial<Outcome> & Pick<Outcome, 'effects'>) | undefined
}

export type Interpretation = ReturnType<ToolRule['interpret']>

/** Tells what a call did. */
export type EffectReader = (exchange: Exchange, cwd: string | undefined) => Outcome
