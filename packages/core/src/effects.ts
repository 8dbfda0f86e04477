import type { Exchange } from './pairing.js'

/** Lines of a file, counted from 1, both ends included. */
export interface LineRange {
  readonly from: number
  readonly to: number
}

/** What a tool call did. A path is normalised, and absolute if the working directory is known. */
export type Effect =
  /** `lines` is what the result shows; it is missing if that cannot be told. `whole` if it shows all of the file. */
  | { readonly kind: 'read'; readonly path: string; readonly lines?: LineRange | undefined; readonly whole?: boolean }
  /** A change to a part of a file. */
  | { readonly kind: 'edit'; readonly path: string }
  /** The whole file was written, or deleted. */
  | { readonly kind: 'write' | 'delete'; readonly path: string }
  | { readonly kind: 'run'; readonly command: string; readonly cwd?: string | undefined }

export interface Outcome {
  /** Empty for a tool that no rule knows. */
  readonly effects: readonly Effect[]
  /** From the result's error flag, or from an exit code in its text. `unknown` while there is no real result. */
  readonly status: 'ok' | 'failed' | 'unknown'
}

/** Tells what a call did. */
export type EffectReader = (exchange: Exchange, cwd: string | undefined) => Outcome
