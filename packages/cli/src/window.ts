import { type Context, FoldbackError, type Header, hasCode } from '#core'
import { report } from './terminal.js'

export interface LimitFlags {
  window?: number
  model?: string
  json?: boolean
}

/**
 * The header fields that `--window` and `--model` set. `--model` also discards the window of the recorded model.
 * A window that is only assumed is reported, or under `--json` left to the caller's `warnings`.
 */
export function limitsFrom(
  ctx: Context,
  recorded: Header,
  { window, model, json }: LimitFlags,
  warnings: string[],
): Header {
  if (window !== undefined) return { model, window }
  const header = model === undefined ? recorded : { model }
  try {
    const limits = ctx.tokenMeter.limits({ ...header, learnedWindow: undefined })
    if (limits.warning) warnings.push(limits.warning)
    if (limits.warning && !json) report(`warning: ${limits.warning}`)
    return { model, window: limits.window }
  } catch (error) {
    if (!hasCode(error, 'unknown-model')) throw error
    const cause = header.model ? `the window of model "${header.model}" is not known` : 'the transcript names no model'
    throw new FoldbackError('unknown-model', `${cause}; give --window, or the --model of a known one`)
  }
}
