import { type Context, FoldbackError, type Header, hasCode } from '#core'

export interface LimitFlags {
  window?: number
  model?: string
}

/** The header fields that `--window` and `--model` set. `--model` also discards the window of the recorded model. */
export function limitsFrom(ctx: Context, recorded: Header, { window, model }: LimitFlags): Header {
  const header = model === undefined ? recorded : { model }
  try {
    return { model, window: window ?? ctx.tokenMeter.limits({ ...header, learnedWindow: undefined }).window }
  } catch (error) {
    if (!hasCode(error, 'unknown-model')) throw error
    const cause = header.model ? `the window of model "${header.model}" is not known` : 'the transcript names no model'
    throw new FoldbackError('unknown-model', `${cause}; give --window, or the --model of a known one`)
  }
}
