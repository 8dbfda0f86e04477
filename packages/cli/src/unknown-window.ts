import { LRUCache } from 'lru-cache'
import type { Logger } from 'pino'
import { ASSUMED_WINDOW, type GatewayCall } from '#gateway'
import { resolveModel } from '#tokens'

/** Callers name the models, so neither their number nor their length can be trusted. */
const [MODELS_REMEMBERED, NAME_CHARS] = [256, 200]

/** Warns once of each model whose window the gateway has had to assume. */
export function windowWarner(logger: Logger, tell?: (warning: string) => void): (call: GatewayCall) => void {
  const seen = new LRUCache<string, true>({ max: MODELS_REMEMBERED })
  return (call) => {
    const model = call.model?.slice(0, NAME_CHARS) ?? ''
    if (seen.get(model)) return
    seen.set(model, true)
    const { window, assumed } = resolveModel({ model })
    if (window !== undefined && !assumed) return
    const warning = `the window of model "${model}" is not known, so ${window ?? ASSUMED_WINDOW} tokens are assumed; give --window`
    // The meter logs it itself where it assumes the window of the model's family.
    if (!assumed) logger.warn({ model }, warning)
    tell?.(warning)
  }
}
