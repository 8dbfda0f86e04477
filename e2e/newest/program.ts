// Compiled, and never run: what users write with the newest SDKs must type-check.
import { anthropic } from '@ai-sdk/anthropic'
import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk'
import Anthropic from '@anthropic-ai/sdk'
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk'
import { Agent, OpenAIProvider, Runner, tool } from '@openai/agents'
import { streamText, ToolLoopAgent } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { createFoldback } from 'foldback'
import * as ai from 'foldback/hosts/ai'
import * as claude from 'foldback/hosts/anthropic'
import * as gpt from 'foldback/hosts/openai'
import OpenAI, { AzureOpenAI } from 'openai'

const ctx = await createFoldback()
const session = 'chat-7'

for (const model of [anthropic('claude-sonnet-5'), new MockLanguageModelV3()]) {
  await ctx.plugin(ai.AiSdkLlm, { model })
  const wrapped = ai.withFoldback(ctx, { session, model })
  wrapped.model.specificationVersion satisfies 'v4'
  streamText({ ...wrapped, prompt: 'Hello' })
  await new ToolLoopAgent(wrapped).generate({ prompt: 'Hello' })
}

claude.withFoldback(ctx, { session, client: new AnthropicBedrock() }).awsRegion satisfies string
claude.withFoldback(ctx, { session, client: new AnthropicVertex() }).region satisfies string
gpt.withFoldback(ctx, { session, client: new AzureOpenAI() }).apiVersion satisfies string

const { beta, foldback } = claude.withFoldback(ctx, { session, client: new Anthropic() })
const body = { model: 'claude-sonnet-5', max_tokens: 200, messages: [] }
await beta.messages.toolRunner({ ...body, thread: false, tools: foldback.runnable() })

const client = gpt.withFoldback(ctx, { session, client: new OpenAI() })
const agent = new Agent({ name: 'Auditor', tools: client.foldback.agentTools().map((each) => tool(each)) })
await new Runner({ modelProvider: new OpenAIProvider({ openAIClient: client }) }).run(agent, 'Hello')
