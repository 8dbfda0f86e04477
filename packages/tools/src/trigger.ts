import type { ZodType } from 'zod'
import {
  type CompactionResult,
  type CompactOptions,
  defineTool,
  type Hooks,
  isEvent,
  isMessageEvent,
  messageOf,
  type Projection,
  projected,
  rewoundTo,
  type Scope,
  type Session,
  stepsOf,
  toolCalls,
} from '#core'

/** Before the engine's pressure check, which the agent's own compaction may make needless. */
const HOOK_ORDER = 50
/** After a compaction that ends with one of these codes, the agent's request is tried again at the next step. */
const POSTPONED = ['busy', 'history-changed']

/** A tool with which the agent asks for a compaction. */
export interface TriggerTool<Input> {
  readonly name: string
  readonly description: string
  readonly input: ZodType<Input>
  /** Lets the tool's own step go behind the checkpoint, if one is made and the step holds no other call. */
  readonly dropStep?: boolean | undefined
  /** Answers the call. After an error the compaction does not run. */
  answer(input: Input, session: Session): string
  /** Runs once, before the next request, with the inputs of all the step's calls. Pass `options` to `session.compact`. */
  compact(session: Session, inputs: readonly Input[], options: CompactOptions): Promise<CompactionResult>
}

/** A step whose calls to a trigger tool have not been acted on. */
interface Request {
  readonly step: number
  readonly calls: readonly { readonly id: string; readonly arguments: string }[]
  /** The seq of the last answer to those calls, by which the log tells this request from another in the same step. */
  readonly cause?: number
  readonly running?: boolean
}

/** The requests that have not been acted on. They are folded from the log, so a crash neither loses nor repeats one. */
function requestsTo(tool: string): Projection<readonly Request[]> {
  return {
    name: `trigger:${tool}`,
    version: 1,
    initial: [],
    apply(requests, event) {
      const message = isMessageEvent(event) && event.surfaceOp === 'append' ? event.data : undefined
      if (message?.role === 'assistant') {
        const calls = toolCalls(message).flatMap(({ id, name, arguments: text }) =>
          name === tool ? [{ id, arguments: text }] : [],
        )
        // An imported reply means that the conversation went on without us, so earlier requests are dropped.
        const owed = message.basis === undefined && requests.length > 0 ? [] : requests
        return calls.length > 0 ? [...owed, { step: event.seq, calls }] : owed
      }
      const last = requests.at(-1)
      if (!last) return requests
      if (message?.role === 'tool' && last.calls.some(({ id }) => id === message.callId)) {
        // The engine's "outcome unknown" is no refusal: the host died before it could answer.
        const refused = message.isError && message.source !== 'engine'
        const calls = last.calls.filter(({ id }) => !refused || id !== message.callId)
        return [...requests.slice(0, -1), ...(calls.length > 0 ? [{ ...last, calls, cause: event.seq }] : [])]
      }
      if (isEvent(event, 'compaction/start')) {
        return requests.map((request) => ({
          ...request,
          running: request.cause !== undefined && request.cause === event.data.cause,
        }))
      }
      if (isEvent(event, 'compaction/end') && event.data.outcome !== 'interrupted') {
        return requests.filter(({ running }) => !running)
      }
      const to = rewoundTo(event)
      return to === undefined ? requests : requests.filter(({ step, cause = step }) => cause <= to)
    },
  }
}

function inputsOf<Input>({ calls }: Request, input: ZodType<Input>): Input[] {
  return calls.flatMap((call) => {
    try {
      return [input.parse(JSON.parse(call.arguments.trim() || '{}'))]
    } catch {
      // Only a call that a crash left unanswered gets here unchecked.
      return []
    }
  })
}

/** Declares the tool, and runs its compaction after each step that calls it. */
export function addTrigger<Input>(scope: Scope, trigger: TriggerTool<Input>): void {
  const { name, description, input } = trigger
  const requests = requestsTo(name)

  async function actOn(request: Request, { session, signal, llm, deadline }: Hooks['agent/pre-step']): Promise<void> {
    const { step, cause } = request
    const own = stepsOf(session.state.nodes).find(({ first }) => first.origin === step)
    const alone = own?.exchanges.every(({ call }) => call.name === name)
    const options = { cause, ignore: [step], dropIgnored: trigger.dropStep && alone, signal, llm, deadline }
    let ending: Pick<CompactionResult, 'outcome' | 'code' | 'reason'>
    try {
      const inputs = inputsOf(request, input)
      ending =
        inputs.length > 0
          ? await trigger.compact(session, inputs, options)
          : { outcome: 'skipped', code: 'bad-input', reason: `the arguments of ${name} were not valid` }
    } catch (error) {
      signal?.throwIfAborted()
      ending = { outcome: 'failed', code: 'error', reason: messageOf(error) }
    }
    const { outcome, code, reason } = ending
    const owed = projected(session.state, requests).some((other) => other.cause === cause)
    if (!owed || outcome === 'interrupted' || POSTPONED.includes(code)) return
    // The strategy did not log the request, and it would otherwise be made again at every step.
    await session.compact({ trigger: 'agent', planned: session.state, cause, signal }, () => ({
      outcome: outcome === 'failed' ? outcome : 'skipped',
      code,
      reason,
    }))
  }

  const tool = defineTool({
    name,
    description,
    input,
    run: async (given, session) => ({ blocks: [{ type: 'text', text: trigger.answer(given, session) }] }),
  })
  scope.add('projection', requests)
  scope.add('tool', tool)
  scope.on(
    'agent/pre-step',
    async (event) => {
      for (const request of projected(event.session.state, requests)) {
        if (request.cause !== undefined) await actOn(request, event)
      }
    },
    { order: HOOK_ORDER },
  )
}
