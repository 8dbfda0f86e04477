// Valid histories in each format, with the items, parts, roles and fields that a provider might add next year.
import { AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage } from '@langchain/core/messages'
import fc from 'fast-check'

/** The choices of one step. `n` makes its ids and texts its own, and `bulk` is what a compaction can take out. */
interface Choice {
  readonly n: number
  readonly bulk: string
  readonly extra: object
  readonly flag: boolean
}
type Shape = (choice: Choice) => unknown[]

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=='
const NOTED = '<system-reminder>Mind the time.</system-reminder>\n'
const text = (said: string, more = {}) => ({ type: 'text', text: said, ...more })
const novel = (n: number) => ({ type: 'hologram', hologram: { scene: `scene ${n}` } })
const user = (content: unknown, more = {}) => ({ role: 'user', content, ...more })
const reply = (content: unknown, more = {}) => ({ role: 'assistant', content, ...more })
const idOf = (n: number, isLong: boolean) => (isLong ? `call_${n}__thought__${'c2ln'.repeat(20)}=` : `call_${n}`)

const chat: Shape[] = [
  ({ n, extra, bulk }) => [
    user(`Task ${n}`, extra),
    user(`${NOTED}And ${n}`),
    reply(bulk, { prefix: false, ...extra }),
  ],
  ({ n, extra }) => [
    user([text(`See ${n}`, extra), novel(n), { type: 'video_url', video_url: { url: `gs://v/${n}` } }]),
    reply([novel(n), text(`Seen ${n}`)]),
  ],
  ({ n, extra, flag }) => [{ role: flag ? 'developer' : 'narrator', content: `Rule ${n}`, ...extra }],
  ({ n, extra, flag, bulk }) => {
    const call = (id: string) => ({
      id,
      type: 'function',
      function: { name: 'files.read', arguments: `{ "n": ${n} }` },
      ...extra,
    })
    const [a, b] = [idOf(n, flag), `other_${n}`]
    return [
      reply(flag ? '' : null, { tool_calls: [call(a), call(b)], thinking_blocks: [{ thinking: `Hm ${n}` }], ...extra }),
      { role: 'tool', tool_call_id: b, content: '', name: 'files.read' },
      { role: 'tool', tool_call_id: a, content: flag ? [text(bulk)] : bulk, ...extra },
    ]
  },
]

const responses: Shape[] = [
  ({ n, extra, bulk }) => [
    user(`Task ${n}`, { type: 'message', id: `msg_u${n}`, status: 'completed', ...extra }),
    user([
      { type: 'input_text', text: `${NOTED}And ${n}` },
      novel(n),
      { type: 'input_file', filename: 'a.csv', file_data: 'data:text/csv;base64,YSxi' },
    ]),
    reply([{ type: 'output_text', text: bulk, annotations: [], ...extra }], {
      type: 'message',
      id: `msg_${n}`,
      status: 'completed',
    }),
  ],
  ({ n, extra, flag }) => [
    { role: flag ? 'developer' : 'narrator', content: `Rule ${n}`, ...extra },
    { type: 'configuration_update', id: `cfg_${n}` },
    novel(n),
  ],
  ({ n, flag }) => [
    user(`Again ${n}`),
    flag ? { id: `msg_r${n}` } : { type: 'tool_search_call', arguments: { n } },
    reply(`So ${n}`),
  ],
  ({ n, extra, flag, bulk }) => [
    ...(flag ? [{ type: 'reasoning', id: `rs_${n}`, summary: [], ...extra }, novel(n)] : []),
    {
      type: 'function_call',
      id: `fc_${n}`,
      call_id: idOf(n, flag),
      name: 'files.read',
      arguments: `{ "n": ${n} }`,
      ...extra,
    },
    {
      type: 'function_call_output',
      call_id: idOf(n, flag),
      output: bulk,
      id: `fo_${n}`,
      status: 'completed',
      ...extra,
    },
  ],
  ({ n, flag }) => [
    { type: 'function_call', call_id: `bg_${n}`, name: 'build', arguments: `{"n":${n}}`, async: true },
    user(`Meanwhile ${n}`),
    ...(flag
      ? [reply(`Waiting ${n}`), { type: 'function_call_output', call_id: `bg_${n}`, output: `Built ${n}` }]
      : []),
  ],
  ({ n, bulk }) => [
    { type: 'mcp_approval_request', id: `mcpr_${n}`, server_label: 'depot', name: 'post', arguments: '{}' },
    { type: 'mcp_approval_response', approval_request_id: `mcpr_${n}`, approve: true },
    { type: 'mcp_call', id: `mcp_${n}`, approval_request_id: `mcpr_${n}`, name: 'post', output: 'Posted' },
    reply(bulk),
  ],
]

const use = (id: string, n: number, more = {}) => ({
  type: 'tool_use',
  id,
  name: 'x'.repeat(75),
  input: { n },
  ...more,
})
const result = (id: string, content: unknown, more = {}) => ({ type: 'tool_result', tool_use_id: id, content, ...more })
const anthropic: Shape[] = [
  ({ n, extra, bulk }) => [
    user(`Task ${n}`, extra),
    user([text(`${NOTED}And ${n}`, extra), novel(n)]),
    reply([novel(n), text(bulk, extra)]),
  ],
  ({ n, flag }) => [
    user(`Now ${n}`),
    flag
      ? { role: 'system', output_config: { effort: 'low', n } }
      : { role: 'system', content: [{ type: 'tool_removal', tool: { type: 'tool_reference', name: `t${n}` } }] },
    reply(`Yes ${n}`),
  ],
  ({ n, extra }) => [{ role: 'narrator', content: `Aside ${n}`, ...extra }],
  ({ n, extra, flag, bulk }) => [
    reply([use(`a_${n}`, n, extra), use(`b_${n}`, -n)], extra),
    user([
      result(`b_${n}`, [text(`Short ${n}`), novel(n)], extra),
      result(`a_${n}`, bulk),
      ...(flag ? [text(`Also ${n}`)] : []),
    ]),
  ],
  ({ n }) => [
    reply([use(`bg_${n}`, n)]),
    user([result(`bg_${n}`, `Started ${n}`, { status: 'running' })]),
    reply(`Waiting ${n}`),
    user([result(`bg_${n}`, `Built ${n}`, { status: 'completed' })]),
  ],
]

const options = (extra: object) => ({ providerOptions: { acme: { ...extra } } })
const aiSdk: Shape[] = [
  ({ n, extra, bulk }) => [
    user([text(`Task ${n}`)], extra),
    user([text(`${NOTED}And ${n}`, options(extra))]),
    reply([novel(n), text(bulk, extra)], options(extra)),
  ],
  ({ n, extra }) => [{ role: 'system', content: `Rule ${n}`, ...extra }],
  ({ n, extra, flag, bulk }) => {
    const ids = [idOf(n, flag), `other_${n}`]
    const named = (toolCallId?: string) => ({ toolCallId, toolName: 'files.read', ...extra })
    const outputs = [
      { type: 'text', value: bulk },
      { type: 'json', value: { n } },
    ]
    return [
      reply(ids.map((id) => ({ type: 'tool-call', ...named(id), input: { n } }))),
      {
        role: 'tool',
        content: outputs.map((output, at) => ({ type: 'tool-result', ...named(ids[at]), output })),
        ...extra,
      },
    ]
  },
  ({ n }) => [
    reply([
      text(`May I ${n}?`),
      { type: 'tool-call', toolCallId: `mcp_${n}`, toolName: 'post', input: {}, providerExecuted: true },
    ]),
    { role: 'tool', content: [{ type: 'tool-approval-response', approvalId: `ok_${n}`, approved: true }] },
  ],
]

const langChain: Shape[] = [
  ({ n, extra, bulk }) => [
    new HumanMessage({ content: `Task ${n}`, name: 'ann', additional_kwargs: { ...extra } }),
    new HumanMessage({
      content: [text(`${NOTED}And ${n}`), novel(n), { type: 'image_url', image_url: `data:image/png;base64,${PNG}` }],
    }),
    new AIMessage({ content: bulk, name: 'bot' }),
  ],
  ({ n, flag }) => [flag ? new SystemMessage(`Rule ${n}`) : new ChatMessage(`Rule ${n}`, 'developer')],
  ({ n, extra, flag, bulk }) => [
    new AIMessage({
      content: [text(`Reading ${n}`, extra), novel(n)],
      tool_calls: [{ id: idOf(n, flag), name: 'files.read', args: { n } }],
    }),
    new ToolMessage({ content: bulk, tool_call_id: idOf(n, flag), artifact: { n } }),
  ],
]

const FORMATS = {
  chat: [chat, user],
  responses: [responses, user],
  anthropic: [anthropic, user],
  aiSdk: [aiSdk, (said: string) => user([text(said)])],
  langChain: [langChain, (said: string) => new HumanMessage(said)],
} as const

/** Fields with names that no provider has. */
export const inventedFields = fc
  .dictionary(
    fc.constantFrom('x_tint', 'x_mood'),
    fc.oneof(fc.string(), fc.nat(), fc.constantFrom(null, [], { deep: [true] })),
  )
  .map((fields) => ({ ...fields }))

/** A history that opens and ends with the user. Its steps have about `words` words each. */
export function inventedHistory(format: keyof typeof FORMATS, steps: number, words: number): fc.Arbitrary<unknown[]> {
  const [shapes, says] = FORMATS[format]
  const step = fc.tuple(fc.constantFrom(...shapes), inventedFields, fc.boolean())
  return fc.array(step, { minLength: steps, maxLength: 2 * steps }).map((chosen) => [
    says('Start.'),
    ...chosen.flatMap(([shape, extra, flag], at) => {
      const bulk = Array.from({ length: words }, (_, word) => `w${(at * 131 + word * 17) % 997}`).join(' ')
      return shape({ n: at + 1, bulk: `Step ${at}: ${bulk}`, extra, flag })
    }),
    says('Go on.'),
  ])
}
