// The fold from calls to actions: receipts, the last outcome of each command, and the work that still runs.
import { type Exchange, type Outcome, type OutcomeOf, refOf, type Step, textOf } from '#core'
import { asksAfter, commandOf, endedIn, purposeOf, runningHandle, taskChange } from '#effects'
import { endsOf, masked, startOf } from '../shared/quoting.js'
import { LEDGER } from '../shared/tuning.js'
import { bareCommand, ERROR_WORD } from './errors.js'
import type { Action } from './schema.js'

function errorLine(output: string): string {
  const lines = output
    .slice(0, LEDGER.searchChars)
    .split('\n')
    .filter((line) => line.trim())
  const telling = lines.find((line) => ERROR_WORD.test(line))
  return startOf(telling ?? lines.at(-1) ?? '', LEDGER.chars.error)
}

/** Each long string is cut by itself, so that a letter's text does not push out its address. Numbers stay as written. */
function briefArguments(json: string): string {
  if (json.length <= LEDGER.chars.receipt || !/^\s*[{[]/.test(json)) return json
  return masked(json.slice(0, LEDGER.searchChars)).replace(/"(?:[^"\\]|\\.)*"?/g, (literal) =>
    endsOf(literal, LEDGER.chars.argument),
  )
}

function nameOf(exchange: Exchange, outcome: Outcome): string {
  const { call } = exchange
  const command = commandOf(exchange, outcome)
  if (command) return `\`${endsOf(command.replace(/(?<![\\|&;{,])\n+/g, '; '), LEDGER.chars.action)}\``
  const paths = outcome.effects.flatMap((effect) => ('path' in effect ? [effect.path] : []))
  return startOf(`${call.name} ${paths.join(' ') || briefArguments(call.arguments)}`, LEDGER.chars.receipt)
}

/** What came of a call. A receipt's result is always quoted, and any other if it is short. */
function resultOf(
  exchange: Exchange,
  outcome: Outcome,
  isReceipt: boolean,
): Pick<Action, 'status' | 'error' | 'answer'> {
  const [{ result }, { status, shown, effects }] = [exchange, outcome]
  const whole = result && result.message.source !== 'engine' ? textOf(result.message) : ''
  const output = shown?.lines.join('\n') ?? whole
  if (status === 'failed') return { status, error: errorLine(output || (commandOf(exchange, outcome) ? '' : whole)) }
  const length = effects.length === 0 ? LEDGER.chars.answer : LEDGER.chars.shortAnswer
  return output.trim() && (isReceipt || output.length <= length)
    ? { status, answer: endsOf(output, length) }
    : { status }
}

function actionOf(step: Step, exchange: Exchange, outcome: Outcome): Action {
  const receipt = purposeOf(exchange, outcome) === 'acts'
  const running = runningHandle(exchange)
  return {
    what: nameOf(exchange, outcome),
    ref: refOf(exchange.result ?? step.first),
    ...resultOf(exchange, outcome, receipt),
    ...(outcome.effects.length === 0 && { tool: exchange.call.name }),
    ...(receipt && { receipt }),
    ...(running && { running }),
  }
}

/** A cache, since a pass makes the ledger several times. An outcome stands for one result of one call. */
const actions = new WeakMap<Outcome, Action>()

export function knownAction(step: Step, exchange: Exchange, outcome: Outcome): Action {
  const known = actions.get(outcome)
  const action = known?.ref === refOf(exchange.result ?? step.first) ? known : actionOf(step, exchange, outcome)
  actions.set(outcome, action)
  return action
}

/** What the tries of one call have in common. Receipts whose names were cut may differ in what was cut, so each is its own. */
function callKeyOf({ what, receipt, ref }: Action): string {
  return receipt && what.includes('…') ? `${what}\n${ref}` : bareCommand(what)
}

/** A retry takes the place of the earlier try, unless that may have done something: then only its exact repeat does. */
function keyOf(action: Action): string {
  const { receipt, status, answer = '', running = '', fromAgent } = action
  const isEvent = fromAgent || (receipt && status !== 'failed')
  return isEvent ? [callKeyOf(action), status, running, answer].join('\n') : callKeyOf(action)
}

export class Actions {
  readonly #byKey: Map<string, Action>
  /** The keys of the actions that may still run. */
  readonly #running: Set<string>

  constructor(prior: readonly Action[]) {
    this.#byKey = new Map(prior.map((action) => [keyOf(action), action]))
    this.#running = new Set(prior.filter(({ running }) => running).map(keyOf))
  }

  get all(): Action[] {
    return [...this.#byKey.values()]
  }

  record(step: Step, outcomeOf: OutcomeOf): void {
    const ended = step.first.message.source === 'harness' ? endedIn(step.first.message) : []
    for (const { handle, report, isAnswer } of ended) {
      const notice = { answer: endsOf(report, LEDGER.chars.answer), ref: refOf(step.first) }
      if (this.#update((running) => running === handle, notice) || !isAnswer) continue
      const action = { what: startOf(handle, LEDGER.chars.action), status: 'ok', fromAgent: true, ...notice } as const
      this.#byKey.set(keyOf(action), action)
    }
    for (const exchange of step.exchanges) this.#recordCall(step, exchange, outcomeOf(exchange))
  }

  #recordCall(step: Step, exchange: Exchange, outcome: Outcome): void {
    const action = knownAction(step, exchange, outcome)
    const { running, ref } = action
    // What a poll brings is the outcome of the call that began the work.
    const isPoll =
      this.#running.size > 0 &&
      this.#update((handle) => asksAfter(exchange.call, handle), {
        ...resultOf(exchange, outcome, true),
        running,
        ref,
      })
    if ((isPoll && !action.receipt) || taskChange(exchange)) return
    const earlier = this.#byKey.get(keyOf(action))
    this.#byKey.delete(keyOf(action))
    this.#byKey.delete(callKeyOf(action))
    const touchedFiles = outcome.status === 'ok' && outcome.effects.some(({ kind }) => kind !== 'run')
    // A plan or a skill is kept as a step, or else listed as lost.
    const isKept = outcome.status !== 'failed' && ['plans', 'instructs'].includes(purposeOf(exchange, outcome) ?? '')
    if ((touchedFiles || isKept) && !action.receipt && !running) return
    const isRepeat = action.receipt && earlier?.status === action.status
    const own = isPoll ? { ...action, running: undefined } : action
    if (own.running) this.#running.add(keyOf(action))
    this.#byKey.set(keyOf(action), isRepeat ? { ...own, times: (earlier.times ?? 1) + 1 } : own)
  }

  /** Gives news to the running actions whose handle `isMeant` accepts, and tells whether there were any. */
  #update(isMeant: (handle: string) => boolean, news: Partial<Action>): boolean {
    let isAny = false
    for (const key of this.#running) {
      const known = this.#byKey.get(key)
      if (!known?.running) this.#running.delete(key)
      else if (isMeant(known.running)) {
        const { running: _running, answer: _answer, ...action } = known
        this.#byKey.set(key, { ...action, ...news })
        isAny = true
      }
    }
    return isAny
  }
}
