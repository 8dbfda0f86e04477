import {
  type EffectReader,
  isEvent,
  type Node,
  type Outcome,
  type OutcomeOf,
  type Projection,
  projected,
  type SessionState,
  stepsOf,
  type ToolCall,
} from '#core'

/** A call that has its result, and what it did. */
export interface CompletedCall extends Outcome {
  /** Its index among the completed calls. */
  readonly position: number
  readonly call: ToolCall
  /** The message that made the call. */
  readonly caller: Node
  readonly result: Node
  /** The directory in which it was made. */
  readonly madeIn: string | undefined
}

/** Each working directory that a header has named, with the seq from which it held. */
export type Directories = readonly { readonly from: number; readonly cwd: string }[]

/** The header has only the present directory, and an old call's paths must be read against the one of its time. */
export const directoriesProjection: Projection<Directories> = {
  name: 'directories',
  version: 1,
  initial: [],
  apply(directories, event) {
    const cwd = isEvent(event, 'request/header') ? event.data.cwd : undefined
    return cwd === undefined || cwd === directories.at(-1)?.cwd
      ? directories
      : [...directories, { from: event.seq, cwd }]
  },
}

/** Oldest first. A `cd` in a persistent shell holds for the later calls, until a header names another directory. */
export function* completedCalls(
  nodes: readonly Node[],
  directories: Directories,
  readEffects: EffectReader,
): Generator<CompletedCall, undefined> {
  let [position, next] = [0, 0]
  let cwd = directories[0]?.cwd
  for (const { first: caller, exchanges } of stepsOf(nodes)) {
    if (exchanges.length === 0) continue
    while ((directories[next]?.from ?? Infinity) < caller.origin) cwd = directories[next++]?.cwd
    for (const { call, result } of exchanges) {
      if (!result) continue
      const outcome = readEffects({ call, result }, cwd)
      yield { ...outcome, position: position++, call, caller, result, madeIn: cwd }
      cwd = outcome.cwd ?? cwd
    }
  }
}

/** Tells what a state's calls did, each in the directory of its own time. The session must keep `directoriesProjection`. */
export function outcomesIn(state: SessionState, readEffects: EffectReader): OutcomeOf {
  const madeIn = new Map<number, string | undefined>()
  let calls: Iterator<CompletedCall, undefined> | undefined
  // Calls are read only as far as the one asked for, so that a caller who goes through a long history can pause.
  function directoryOf({ origin }: Node): string | undefined {
    calls ??= completedCalls(state.nodes, projected(state, directoriesProjection), readEffects)
    while (!madeIn.has(origin)) {
      const { value: call } = calls.next()
      if (!call) break
      madeIn.set(call.result.origin, call.madeIn)
    }
    return madeIn.get(origin)
  }
  return (exchange) => readEffects(exchange, (exchange.result && directoryOf(exchange.result)) ?? state.header.cwd)
}
