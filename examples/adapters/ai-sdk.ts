// A tool loop on Vercel's AI SDK. Kill it at any point and run it again: it goes on where it was.
import { openai } from '@ai-sdk/openai'
import { generateText, type ModelMessage, stepCountIs, tool } from 'ai'
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/ai'
import { z } from 'zod'
import { db, load, pageTool, readPage, save, system, task, window } from './task.js'

const ctx = await createFoldback({ db, retrieval: true })

const { name, description } = pageTool
const tools = { [name]: tool({ description, inputSchema: z.object({ page: z.int() }), execute: readPage }) }
const messages = load<ModelMessage>([{ role: 'user', content: task }])

const { text } = await generateText({
  ...withFoldback(ctx, { session: 'logbook-ai-sdk', model: openai.chat('gpt-5'), tools, window }),
  system,
  messages,
  stopWhen: stepCountIs(1000),
  onStepFinish: ({ response }) => save([...messages, ...response.messages]),
})
console.log(text)
await ctx.dispose()
