// A LangChain agent. Kill it at any point and run it again: it goes on where it was.
import {
  HumanMessage,
  mapChatMessagesToStoredMessages,
  mapStoredMessagesToChatMessages,
} from '@langchain/core/messages'
import { ChatOpenAI } from '@langchain/openai'
import { createFoldback } from 'foldback'
import { foldbackMiddleware } from 'foldback/hosts/langchain'
import { createAgent, tool } from 'langchain'
import { z } from 'zod'
import { db, load, pageTool, readPage, save, system, task, window } from './task.js'

const ctx = await createFoldback({ db, retrieval: true })

const agent = createAgent({
  model: new ChatOpenAI({ model: 'gpt-5' }),
  systemPrompt: system,
  tools: [tool(readPage, { ...pageTool, schema: z.object({ page: z.int() }) })],
  middleware: [foldbackMiddleware(ctx, { window })],
})

// A checkpointer on a database would do this saving and loading for you.
let messages = mapStoredMessagesToChatMessages(load([new HumanMessage(task).toDict()]))
const config = { configurable: { thread_id: 'logbook-langchain' }, recursionLimit: 2000 }
for await (const state of await agent.stream({ messages }, { ...config, streamMode: 'values' })) {
  messages = state.messages
  if (messages.at(-1)?.type === 'tool') save(mapChatMessagesToStoredMessages(messages))
}
console.log(messages.at(-1)?.text)
await ctx.dispose()
