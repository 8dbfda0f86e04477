// A tool loop on OpenAI's Chat Completions. Kill it at any point and run it again: it goes on where it was.
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { db, load, pageSchema, pageTool, readPage, save, system, task, window } from './task.js'

const ctx = await createFoldback({ db, retrieval: true })
const client = withFoldback(ctx, { session: 'logbook-chat', client: new OpenAI(), window })

const tools: OpenAI.ChatCompletionTool[] = [{ type: 'function', function: { ...pageTool, parameters: pageSchema } }]
const messages = load<OpenAI.ChatCompletionMessageParam>([
  { role: 'system', content: system },
  { role: 'user', content: task },
])

for (;;) {
  const completion = await client.chat.completions.create({ model: 'gpt-5', messages, tools })
  const reply = completion.choices[0]?.message
  if (!reply?.tool_calls?.length) {
    console.log(reply?.content)
    break
  }
  messages.push(reply)
  for (const call of reply.tool_calls) {
    const answer = await client.foldback.answer(call)
    if (answer) messages.push(...answer)
    else if (call.type === 'function') {
      messages.push({ role: 'tool', tool_call_id: call.id, content: readPage(JSON.parse(call.function.arguments)) })
    }
  }
  save(messages)
}
await ctx.dispose()
