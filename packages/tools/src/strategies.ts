import { z } from 'zod'
import {
  type CompactionEngine,
  type CompactOptions,
  type Decision,
  heldSteps,
  MARKER,
  type Pruner,
  parse,
  type SessionState,
  type Step,
  stepsOf,
  type TokenMeter,
  userMessage,
} from '#core'

export const COMPACT_TOOL = 'compact_context'

/** Chooses what goes when the agent asks. Every engine is one. */
export type AgentStrategy = Pick<CompactionEngine, 'compactNow'>

function nothingToDo(reason: string): Decision {
  return { outcome: 'skipped', code: 'nothing-to-compact', reason }
}

function stepsInAccount({ nodes }: SessionState, { ignore = [] }: CompactOptions): Step[] {
  return stepsOf(nodes).filter(({ first }) => !ignore.includes(first.origin))
}

/** A strategy that decides from the state alone. `ref` retrieves what a replacement shadows. */
function deciding(decide: (state: SessionState, options: CompactOptions, ref: string) => Decision): AgentStrategy {
  return {
    compactNow(session, options = {}) {
      const planned = session.state
      const trigger = options.cause === undefined ? 'manual' : 'agent'
      return session.compact({ ...options, trigger, planned }, ({ ref }) => decide(planned, options, ref))
    },
  }
}

/** Commits whatever a pruner would shorten. */
export function pruning(pruner: Pruner, meter: TokenMeter): AgentStrategy {
  return deciding((state, options) => {
    const held = heldSteps(state)
    const counter = meter.counter(state)
    const candidates = stepsInAccount(state, options).flatMap(({ first, nodes }) =>
      held.has(first.origin) ? [] : nodes,
    )
    const utilization = meter.measure(state) / meter.limits(state.header).window
    const allowed = new Set(candidates.map(({ origin }) => origin))
    const prunes = pruner.prune({ state, candidates, counter, utilization }).filter(({ origin }) => allowed.has(origin))
    if (prunes.length === 0) return nothingToDo(`${pruner.name} found nothing to shorten`)
    return { code: 'pruned', reason: `${pruner.name} shortened ${prunes.length} of the messages`, change: { prunes } }
  })
}

/** Takes out all tool steps but the newest `count`, and leaves a note with their ref. Other messages stay. */
export function keepLastToolSteps(count: number): AgentStrategy {
  parse(z.int().nonnegative(), count, 'bad-options', 'keepLastToolSteps')
  return deciding((state, options, ref) => {
    const held = heldSteps(state)
    const toolSteps = stepsInAccount(state, options).filter(({ exchanges }) => exchanges.length > 0)
    const real = toolSteps.filter(({ exchanges }) => exchanges.some(({ call }) => call.name !== COMPACT_TOOL))
    const newest = new Set(real.slice(Math.max(0, real.length - count)))
    const going = toolSteps.filter((step) => !newest.has(step) && !held.has(step.first.origin))
    const gone = new Set(going.flatMap(({ nodes }) => nodes))
    const covered = state.nodes.slice(
      state.nodes.findIndex((node) => gone.has(node)),
      state.nodes.findLastIndex((node) => gone.has(node)) + 1,
    )
    const [first, last] = [covered[0], covered.at(-1)]
    if (!first || !last) return nothingToDo(`no tool step is older than the last ${count}`)
    const span = { start: first.seq, end: last.seq, keep: covered.flatMap((node) => (gone.has(node) ? [] : node.seq)) }
    const text = MARKER.write({ what: `${going.length} earlier tool ${going.length === 1 ? 'step' : 'steps'}`, ref })
    // A note and not a checkpoint, so that no engine takes it for the summary to build on.
    const checkpoint = {
      span,
      message: userMessage(text, 'engine'),
      summary: { text, summarizer: 'keep-last-tool-steps' },
    }
    return {
      code: 'steps-removed',
      reason: `all tool steps but the last ${count} were taken out`,
      change: { checkpoint },
    }
  })
}
