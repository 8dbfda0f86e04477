// The work that every client is put through, and the model that does it. The model keeps no state: each of its replies
// names the step that follows, so a retry, a resume and a sub-agent all find their place in the request alone.
import { join } from 'node:path'
import { prose } from '../../packages/core/src/conformance/history.js'
import type { Call, ReceivedRequest, Reply } from '../support/model-server.js'
import { textsIn } from '../support/request-text.js'
import type { Client } from './clients.js'

export const RULE = 'Never paint the harbour gate in winter.'
/** In plain words, since a pass keeps the lines that hold an id. */
export const FACT = 'seven amber owls'
export const RETRIEVE = 'retrieve_context'

const PAGE_WITH_FACT = 3
const STEP_OF_SUB_AGENT = 6
/** The pages that each job reads. The last job then answers with the fact. */
const JOBS = { first: [1, 22], helper: [61, 63], second: [23, 48] } as const
export type Job = keyof typeof JOBS

export const promptFor = (job: Job): string => `Read the logbook, as ${job}-job-step-${JOBS[job][0]} says.`

export function projectFiles(): Record<string, string> {
  const pages = Object.values(JOBS).flatMap(([from, to]) => Array.from({ length: to - from + 1 }, (_, at) => from + at))
  const textOf = (page: number): string =>
    [
      prose(900, `top${page}`),
      page === PAGE_WITH_FACT ? `The code is now ${FACT}.` : '',
      prose(900, `end${page}`),
    ].join('\n')
  return {
    'AGENTS.md': `${RULE}\n`,
    'CLAUDE.md': `${RULE}\n`,
    ...Object.fromEntries(pages.map((page) => [`page-${page}.txt`, textOf(page)])),
  }
}

export function historyOf({ body }: ReceivedRequest): Record<string, unknown>[] {
  return body.messages ?? body.input
}

/** Codex declares its tools inside the history, in namespaces. */
export function toolsOf(request: ReceivedRequest): string[] {
  const names = (tools = []) =>
    tools.flatMap((tool) => (tool.tools ? names(tool.tools) : [(tool.function ?? tool).name ?? tool.type]))
  return names([...(request.body.tools ?? []), ...historyOf(request).filter(({ type }) => type === 'additional_tools')])
}

export type Place = { job: Job; step: number } | { job: 'summary' | 'title' }

export function placeOf(request: ReceivedRequest): Place {
  if (request.lastText.includes('about to leave your context')) return { job: 'summary' }
  if (toolsOf(request).every((name) => name === RETRIEVE)) return { job: 'title' }
  // The call that starts a sub-agent holds that one's prompt, which is not for its parent.
  const said = JSON.stringify(historyOf(request), (key, value) =>
    key === 'input' || key === 'arguments' ? undefined : value,
  )
  const [, job, step] = [...said.matchAll(/(first|helper|second)-job-step-(\d+)/g)].at(-1) ?? []
  return { job: job as Job, step: Number(step) }
}

export function replyTo(request: ReceivedRequest, client: Client, project: string): Reply {
  const place = placeOf(request)
  if (!('step' in place))
    return { text: place.job === 'title' ? 'Logbook' : 'Goal: read the logbook.\nDone: the pages so far.' }
  const { job, step } = place
  const { thinking: asked } = request.body
  const thinks = request.format !== 'anthropic' || (asked && asked.type !== 'disabled')
  const say = (text: string, ...calls: Call[]): Reply => ({
    thinking: thinks ? 'I go by the logbook.' : undefined,
    text,
    calls,
  })
  if (step <= JOBS[job][1]) {
    const delegates = step === STEP_OF_SUB_AGENT && client.delegate ? [client.delegate(promptFor('helper'))] : []
    return say(`Next comes ${job}-job-step-${step + 1}.`, client.read(join(project, `page-${step}.txt`)), ...delegates)
  }
  if (job !== 'second') return say('I have read them.')
  if (textsIn(historyOf(request)).some((text) => text.includes(FACT))) return say(`The code is ${FACT}.`)
  const mayAsk = toolsOf(request).includes(RETRIEVE) && step === JOBS[job][1] + 1
  return mayAsk
    ? say(`I look it up, as ${job}-job-step-${step + 1}.`, [RETRIEVE, { pattern: 'code is now' }])
    : say('I cannot tell.')
}
