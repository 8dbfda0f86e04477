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
export function completedCalls(
  nodes: readonly Node[],
  directories: Directories,
  readEffects: EffectReader,
): CompletedCall[] {
  const calls: CompletedCall[] = []
  let next = 0
  let cwd = directories[0]?.cwd
  for (const { first: caller, exchanges } of stepsOf(nodes)) {
    if (exchanges.length === 0) continue
    while ((directories[next]?.from ?? Infinity) < caller.origin) cwd = directories[next++]?.cwd
    for (const { call, result } of exchanges) {
      if (!result) continue
      const outcome = readEffects({ call, result }, cwd)
      calls.push({ ...outcome, position: calls.length, call, caller, result, madeIn: cwd })
      cwd = outcome.cwd ?? cwd
    }
  }
  return calls
}

/** Tells what a state's calls did, each in the directory of its own time. The session must keep `directoriesProjection`. */
export function outcomesIn(state: SessionState, readEffects: EffectReader): OutcomeOf {
  let directories: Map<number | undefined, string | undefined> | undefined
  return (exchange) => {
    directories ??= new Map(
      completedCalls(state.nodes, projected(state, directoriesProjection), readEffects).map(({ result, madeIn }) => [
        result.origin,
        madeIn,
      ]),
    )
    return readEffects(exchange, directories.get(exchange.result?.origin) ?? state.header.cwd)
  }
}
