// A tool loop on OpenAI's Responses. Kill it at any point and run it again: it goes on where it was.
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { db, load, pageSchema, pageTool, readPage, save, system, task, window } from './task.js'

type Item = OpenAI.Responses.ResponseInputItem

const ctx = await createFoldback({ db, retrieval: true })
const client = withFoldback(ctx, { session: 'logbook-responses', client: new OpenAI(), window })

const input = load<Item>([{ role: 'user', content: task }])

for (;;) {
  const response = await client.responses.create({
    model: 'gpt-5',
    instructions: system,
    input,
    tools: [{ type: 'function', ...pageTool, parameters: pageSchema, strict: false }],
    store: false,
    include: ['reasoning.encrypted_content'],
  })
  const calls = response.output.filter((item) => item.type === 'function_call')
  if (calls.length === 0) {
    console.log(response.output_text)
    break
  }
  input.push(...(response.output as Item[]))
  for (const call of calls) {
    const answer = await client.foldback.answer(call)
    if (answer) input.push(...answer)
    else
      input.push({ type: 'function_call_output', call_id: call.call_id, output: readPage(JSON.parse(call.arguments)) })
  }
  save(input)
}
await ctx.dispose()
