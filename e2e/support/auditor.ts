// The model for the job in examples/adapters/task.ts.
export const PAGES = 300
export const CODE = /seven amber owls/

/** A model that knows only what its request holds. It reads on from the last page there, and then looks the code up. */
export function auditor({ body, format }) {
  const history = body.messages ?? body.input
  const page = Number(
    JSON.stringify(history)
      .match(/(?<=Page )\d+(?= of)/g)
      ?.at(-1) ?? 0,
  )
  const thinking = format === 'openai-chat' ? undefined : 'On with the task.'
  if (page < PAGES) return { thinking, calls: [['read_page', { page: page + 1 }]] }
  const code = CODE.exec(JSON.stringify(history))?.[0]
  return code ? `The code is ${code}.` : { thinking, calls: [['retrieve_context', { pattern: 'code is now' }]] }
}
