// Work that outlasts the call which began it: jobs and sub-agents that run, and tasks that are tracked one by one.
import { type Exchange, isFields, parseJson, type ToolCall, textOf } from '#core'
import { bareToolName } from './reader.js'

/** How a result says that its work goes on. The group is the handle by which later calls name it. */
const STILL_RUNNING: readonly RegExp[] = [
  // Claude Code
  /^Command running in background with ID: ([\w-]+)/,
  /^Async agent launched[\s\S]{0,300}?^agentId: ([\w-]+)/m,
  /^Monitor started \(task ([\w-]+)/,
  /^<retrieval_status>[\s\S]{0,50}<task_id>([\w-]+)<[\s\S]{0,100}<status>running</,
  // Codex
  /^Process running with session ID (\d+)/m,
  /^Script running with cell ID (\w+)/,
  /^\{"chunk_id":"\w+","wall_time_seconds":[\d.e-]+,"session_id":(\d+)/m,
  // Any other
  /\bstill running \(session ([\w-]+)/,
  /^(?:started|launched|queued|spawned)\b.{0,60}?\b(?:job|task|run|agent|process)(?:[ _]id)?[:=]? ([\w-]*\d[\w-]*)/i,
]
/** Codex answers `spawn_agent` with only the name under which the sub-agent will report. */
const SPAWNED = /^\{"(?:agent_id|task_name)":"([\w/-]+)"/
const RUNNING_STATES = /^(?:running|queued|pending|started|processing|in[_ -]progress|submitted)$/i
const HANDLE_KEY = /^(?:(?:job|task|run|agent|operation|batch|process|session|execution)_?)?id$|^handle$/i
const OPENING_LENGTH = 600

/** The handle of the work that goes on after this call, if its result says that any does. */
export function runningHandle({ call, result }: Exchange): string | undefined {
  const output = result ? textOf(result.message) : ''
  if (bareToolName(call.name) === 'spawn_agent') return SPAWNED.exec(output)?.[1]
  const opening = output.slice(0, OPENING_LENGTH)
  const stated = STILL_RUNNING.map((pattern) => pattern.exec(opening)?.[1]).find(Boolean)
  const fields =
    stated || !/^\s*\{/.test(output) || output.trimEnd().length > OPENING_LENGTH ? undefined : parseJson(opening)
  if (!isFields(fields) || !RUNNING_STATES.test(String(fields.status ?? fields.state))) return stated
  const keys = Object.keys(fields)
  const key = keys.find((name) => HANDLE_KEY.test(name)) ?? keys.find((name) => /(?:_id|Id)$/.test(name))
  return key && String(fields[key])
}

/** Whether a call asks after the work with this handle. A short handle counts only as the value of an id. */
export function asksAfter(call: ToolCall, handle: string): boolean {
  if (!call.arguments.includes(handle)) return false
  // Codex's other calls name a sub-agent in the same way, but leave it running.
  if (bareToolName(call.name) === 'close_agent') return call.arguments.includes(`"${handle}"`)
  const ids = call.arguments.matchAll(/(?:id|handle|job|task|run)["']?\s*:\s*["']?([\w@.:/-]+)/gi)
  return [...ids].some(([, value]) => value === handle)
}

export interface TaskChange {
  readonly id: string
  readonly title?: string | undefined
  readonly detail?: string | undefined
  readonly status?: string | undefined
}

/** What a call did to a list that is kept task by task, as Claude Code's is. No one call shows such a plan. */
export function taskChange({ call, result }: Exchange): TaskChange | undefined {
  const name = bareToolName(call.name)
  if (name !== 'TaskCreate' && name !== 'TaskUpdate') return undefined
  const { taskId, subject, description, status } = Object(parseJson(call.arguments))
  const id = taskId ?? /#(\w+)/.exec(result ? textOf(result.message) : '')?.[1]
  return (
    id && {
      id: String(id),
      title: subject && String(subject),
      detail: description && String(description),
      status: status && String(status),
    }
  )
}
