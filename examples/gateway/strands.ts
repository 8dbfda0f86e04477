// Strands, with the gateway as its client's fetch. The agent knows nothing of Foldback, or of its tool.
import { Agent, tool } from '@strands-agents/sdk'
import { OpenAIModel } from '@strands-agents/sdk/models/openai'
import { createFoldback } from 'foldback'
import { gateway } from 'foldback/gateway'
import { z } from 'zod'
import { db, pageTool, readPage, system, task, window } from '../adapters/task.js'

const ctx = await createFoldback({ db })
const model = new OpenAIModel({ api: 'chat', modelId: 'gpt-5', clientConfig: { fetch: gateway(ctx, { window }) } })

const read = tool({ ...pageTool, inputSchema: z.object({ page: z.number() }), callback: readPage })
// Without `contextManager: false`, Strands would itself drop all but its last 40 messages.
const agent = new Agent({ model, systemPrompt: system, tools: [read], contextManager: false, printer: false })
console.log(`${await agent.invoke(task)}`)
await ctx.dispose()
