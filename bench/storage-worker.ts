// Opens one session in a process of its own, and prints what that cost.
import { randomUUID } from 'node:crypto'
import { userMessage } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { openaiChat } from '#formats'
import { TiktokenMeter } from '#tokens'
import { contextOn, timed } from './storage-figures.js'

const [log = '', id = '', task] = process.argv.slice(2)
const REPLY = { choices: [{ index: 0, message: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' }] }

const ctx = await contextOn(JSON.parse(log))
await ctx.plugin(TiktokenMeter)
await ctx.plugin(BasicCompactionEngine)

async function openAndStep(name: string): Promise<void> {
  const session = await ctx.sessions.open(name, { model: 'gpt-5' })
  await session.append(userMessage('And now?'))
  await session.step(openaiChat, () => REPLY)
}

// Connecting and loading the tokenizer cost the same at any length, and would hide the difference.
if (task !== 'start') await openAndStep(randomUUID())
const ms = await timed(() => (task === 'step' ? openAndStep(id) : ctx.sessions.open(id)))
const nodes = (await ctx.sessions.get(id)).state.nodes.length
await ctx.dispose()
console.log(JSON.stringify({ ms, nodes, mb: process.resourceUsage().maxRSS / 1024 }))
