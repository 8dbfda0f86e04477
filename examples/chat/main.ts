// OPENAI_API_KEY=… npx tsx examples/chat/main.ts, and then:
//   curl -N localhost:3000/chats/trip/messages -H 'authorization: Bearer ann-key' -d '{"text":"Plan a trip."}'
import { createFoldback } from 'foldback'
import { OpenAILlm } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { chatServer } from './server.js'

const USERS = new Map([
  ['Bearer ann-key', { tenant: 'acme', user: 'ann' }],
  ['Bearer bob-key', { tenant: 'globex', user: 'bob' }],
])

const ctx = await createFoldback({ db: process.env.FOLDBACK_DB })
await ctx.plugin(OpenAILlm, { model: 'gpt-5' })
chatServer({
  ctx,
  client: new OpenAI(),
  header: { model: 'gpt-5', system: 'Be brief.' },
  signIn: ({ headers }) => USERS.get(headers.authorization ?? ''),
}).listen(Number(process.env.PORT ?? 3000), '127.0.0.1')
