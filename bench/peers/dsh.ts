import { Context } from '@deepseek-ai/cordis'
import { BasicCompactionEngine } from '@deepseek-ai/dsh-compaction-basic'
import { ToolResultPruner } from '@deepseek-ai/dsh-compaction-tool-result-pruner'
import { createAssistantMessage, createToolResultMessage, createUserMessage } from '@deepseek-ai/dsh-llm'
import { type Session, SessionStore } from '@deepseek-ai/dsh-session'
import { TokenMeter } from '@deepseek-ai/dsh-token-meter'
import { type Agent, type ChatMessage, type Cue, type Message, type Setup, systemOf, textOf } from '../compare/agent.js'

type DshMessage = ReturnType<Session['deriveMessages']>[number]

const ROUTE = { provider: 'bench', model: 'bench' }
/** Its compactions need an open turn, and nothing here depends on where one ends. */
const TURN = 1

function contentOf({ blocks }: Message): DshMessage['content'] {
  return blocks.filter(({ type }) => type === 'text' || type === 'tool-call')
}

function toChat({ role, content }: DshMessage): ChatMessage {
  const [first] = content
  if (first?.type === 'tool-result') {
    return { role: 'tool', tool_call_id: first.toolCallId, content: textOf({ blocks: first.content }) }
  }
  const calls = content.flatMap(({ type, id, name, arguments: input }) =>
    type === 'tool-call' ? { id, type: 'function', function: { name, arguments: input } } : [],
  )
  return { role, content: textOf({ blocks: content }), ...(calls.length > 0 && { tool_calls: calls }) }
}

/** DeepSeek Harness's own session, meter, pruner and engine. Only its model and its loop are ours. */
export function dsh({ header, window, threshold, summarize }: Setup): Agent<DshMessage[]> {
  const system = systemOf(header)
  const inChatForm = (messages: readonly DshMessage[]): ChatMessage[] => [...system, ...messages.map(toChat)]
  const ctx = new Context()
  ctx.provide('llm', {
    resolveModelInfo: async () => ({ context: { contextWindow: window } }),
    async *stream({ messages }: { messages: DshMessage[] }) {
      yield { type: 'block-start', index: 0, blockType: 'text' }
      yield { type: 'text-delta', index: 0, text: summarize(inChatForm(messages)) }
      yield { type: 'finish', reason: { kind: 'stop' } }
    },
  })
  const sessions = new SessionStore(ctx)
  new TokenMeter(ctx)
  new ToolResultPruner(ctx)
  const engine = new BasicCompactionEngine(ctx, { auto: false, ...(threshold && { thresholdRatio: threshold }) })
  const session = sessions.create('bench')
  const prompt = system[0] && { system: system[0].content }
  session.append('request/header', { header: { config: ROUTE, ...prompt }, reason: 'initial' })
  session.append('turn/start', { turn: TURN })

  let step = 0
  const append = (message: Message): void => {
    const content = contentOf(message)
    const place = { turn: TURN, step }
    const [type, data] =
      message.role === 'user'
        ? ['user/message', createUserMessage({ content, source: { kind: 'user' } })]
        : message.role === 'tool'
          ? ['tool/result', { ...place, message: createToolResultMessage({ isError: false, ...message, content }) }]
          : ['assistant/message', { ...place, message: createAssistantMessage({ content, source: ROUTE }) }]
    session.append(type, data, { surfaceOp: 'append' })
  }
  return {
    inChatForm,
    async step({ arrived, reply }: Cue) {
      for (const message of arrived) append(message)
      // Its own hook does the same: it goes on with the step if the history cannot be made small enough.
      await engine.compactIfNeeded({ session, options: ROUTE }, 'pressure').catch((error: Error) => {
        if (!/^(?:summary is not smaller|compaction still above threshold)/.test(error.message)) throw error
      })
      session.append('step/start', { turn: TURN, step: ++step })
      const request = session.deriveMessages()
      append(reply)
      session.append('step/end', { turn: TURN, step })
      return request
    },
  }
}
