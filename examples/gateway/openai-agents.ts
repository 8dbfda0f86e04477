// The OpenAI Agents SDK, with the gateway as its client's fetch. The agent knows nothing of Foldback, or of its tool.
import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents'
import { createFoldback } from 'foldback'
import { gateway } from 'foldback/gateway'
import OpenAI from 'openai'
import { z } from 'zod'
import { db, pageTool, readPage, system, task, window } from '../adapters/task.js'

// The SDK would otherwise send its traces to OpenAI, whatever the base URL.
setTracingDisabled(true)

const ctx = await createFoldback({ db })
const openAIClient = new OpenAI({ fetch: gateway(ctx, { window }) })

const read = tool({ ...pageTool, parameters: z.object({ page: z.number() }), execute: readPage })
const agent = new Agent({ name: 'Auditor', model: 'gpt-5', instructions: system, tools: [read] })
const runner = new Runner({ modelProvider: new OpenAIProvider({ openAIClient }) })
console.log((await runner.run(agent, task, { maxTurns: 1000 })).finalOutput)
await ctx.dispose()
