// A streamed tool loop on Anthropic's Messages. Kill it at any point and run it again: it goes on where it was.
import Anthropic from '@anthropic-ai/sdk'
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/anthropic'
import { db, load, pageSchema, pageTool, readPage, save, system, task, window } from './task.js'

const ctx = await createFoldback({ db, retrieval: true })
const client = withFoldback(ctx, { session: 'logbook-anthropic', client: new Anthropic(), window })

const tools = [{ ...pageTool, input_schema: pageSchema }]
const messages = load<Anthropic.MessageParam>([{ role: 'user', content: task }])

for (;;) {
  const reply = await client.messages
    .stream({ model: 'claude-sonnet-5', max_tokens: 2000, thinking: { type: 'adaptive' }, system, tools, messages })
    .on('text', (text) => process.stdout.write(text))
    .finalMessage()
  if (reply.stop_reason !== 'tool_use') break
  const results: Anthropic.ToolResultBlockParam[] = []
  for (const call of reply.content.filter((block) => block.type === 'tool_use')) {
    const answer = await client.foldback.answer(call)
    results.push(
      answer ?? { type: 'tool_result', tool_use_id: call.id, content: readPage(call.input as { page: number }) },
    )
  }
  messages.push({ role: 'assistant', content: reply.content }, { role: 'user', content: results })
  save(messages)
}
await ctx.dispose()
