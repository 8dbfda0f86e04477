import type { Logger } from 'pino'
import type { z } from 'zod'
import type { Filter } from '../erase/eraser.js'
import type { EventLog } from '../log/log.js'
import type { CompactionEngine, Previews } from '../seams/engine.js'
import type { KeepRule } from '../seams/keep-rule.js'
import type { Llm, WithLlm } from '../seams/llm.js'
import type { TokenMeter } from '../seams/meter.js'
import type { Pruner } from '../seams/pruner.js'
import type { Summarizer } from '../seams/summarizer.js'
import type { Tool } from '../seams/tool.js'
import type { ToolRule } from '../seams/tool-rule.js'
import type { Session } from '../session/session.js'
import type { Projection } from '../surface/state.js'

/** What one plugin provides for the others. A plugin adds its own by merging into this interface. */
export interface Services {
  log: EventLog
  tokenMeter: TokenMeter
  llm: Llm
  summarizer: Summarizer
  compaction: CompactionEngine
  previews: Previews
}

/** What any number of plugins may add to. */
export interface Extensions {
  pruner: Pruner
  keepRule: KeepRule
  tool: Tool
  toolRule: ToolRule
  projection: Projection
  filter: Filter
}

export interface Hooks {
  /** Runs before a request is derived. */
  'agent/pre-step': WithLlm & { session: Session }
  /** Runs when the provider refused a request. The step is tried again only if the surface has shrunk. */
  'agent/request-error': WithLlm & { session: Session; error: unknown }
}

export type ServiceName = keyof Services
export type Hook<Name extends keyof Hooks> = (event: Hooks[Name]) => unknown

/** Finds what plugins have installed, at the moment of asking. */
export interface Lookup {
  readonly logger: Logger
  /** Fails with `missing-service` if no plugin provides it. */
  get<Name extends ServiceName>(name: Name): Services[Name]
  optional<Name extends ServiceName>(name: Name): Services[Name] | undefined
  /**
   * In the order in which they were added, a context's own before those of its parent. Of tools or projections with
   * one name, only the first.
   */
  all<Name extends keyof Extensions>(name: Name): Extensions[Name][]
}

/** A plugin's view of its context. All that it registers here is removed with it. */
export interface Scope extends Lookup {
  /** Aborts when the plugin is disposed. */
  readonly signal: AbortSignal
  provide<Name extends ServiceName>(name: Name, service: Services[Name]): void
  add<Name extends keyof Extensions>(name: Name, extension: Extensions[Name]): void
  /** Hooks run one at a time, lowest `order` first. The default is 0, and engines use 100. */
  on<Name extends keyof Hooks>(name: Name, hook: Hook<Name>, options?: { order?: number }): void
  onDispose(cleanUp: () => unknown): void
}

export interface Plugin<Options extends z.ZodType = z.ZodType> {
  readonly name: string
  readonly needs?: readonly ServiceName[]
  readonly provides?: readonly ServiceName[]
  readonly options: Options
  start(scope: Scope, options: z.output<Options>): unknown
}

export function definePlugin<Options extends z.ZodType>(plugin: Plugin<Options>): Plugin<Options> {
  return plugin
}
