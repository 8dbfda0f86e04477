import { describe, expect, it } from 'vitest'
import { anthropic, openaiResponses } from '#formats'
import { rig } from '../../../../e2e/support/engine-rig.js'
import { history, prose } from '../../../core/src/conformance/history.js'

const system = (content, fields = {}) =>
  anthropic
    .read({
      messages: [
        { role: 'user', content: 'go' },
        { role: 'system', content, ...fields },
      ],
    })
    .messages.at(-1)

/** `last` stands in the tail. */
async function compacted(built, { last = undefined, options = {} } = {}) {
  for (let step = 0; step < 16; step++) built.calls(['search_help', { query: `topic ${step}` }]).results(prose(300))
  if (last) built.add(last).says('Noted.')
  const { ctx, session, checkpoint } = await rig({ messages: built.messages, options })
  await ctx.compaction.compactNow(session)
  return { text: checkpoint(), request: JSON.stringify(session.state.nodes.map(({ message }) => message.blocks)) }
}

describe('lost instructions', () => {
  it('do not include a system message that holds only settings', async () => {
    const built = history().user('go').add(system('Use tabs.')).says('Yes.').user('on')
    built.add(system([], { output_config: { effort: 'low' } }))
    const { text } = await compacted(built, { options: { keep: [] } })
    expect(text).toMatch(/no longer shown:\n- «Use tabs.»/)
    expect(text).not.toContain('«rules»')
  })

  it('do not include one that the tail repeats', async () => {
    const { text } = await compacted(history().user('go').add(system('Use tabs.')), { last: system('Use tabs.') })
    expect(text).not.toContain('Instructions and skills')
  })
})

describe('a sub-agent', () => {
  it('ends with a notice in the system role, which does not stay as an instruction', async () => {
    const notice =
      '[SYSTEM NOTIFICATION]\nNobody typed this.\n\n<task-notification>\n<task-id>a7</task-id>\n<summary>Finished</summary>\n<result>Nine owls.</result>\n</task-notification>'
    const built = history()
      .user('go')
      .calls(['Agent', { prompt: 'Count.' }])
    const { text, request } = await compacted(built.results('Async agent launched.\nagentId: a7').add(system(notice)))
    expect(text).toMatch(/- Agent .*«Finished: Nine owls.»/)
    expect(text).not.toMatch(/not seen to end|Instructions and skills/)
    expect(request).not.toContain('Nobody typed this.')
  })

  it('keeps the newest task that it was given in an encrypted item', async () => {
    const built = history().user('go')
    for (const encrypted_content of ['first-task', 'second-task']) {
      const content = [
        { type: 'input_text', text: 'Message Type: NEW_TASK\nPayload:\n' },
        { type: 'encrypted_content', encrypted_content },
      ]
      built.add(openaiResponses.read({ input: [{ type: 'agent_message', content }] }).messages[0]).says('Noted.')
    }
    expect((await compacted(built)).request.match(/\w+-task/g)).toEqual(['second-task'])
  })

  it.each([
    ['agent_id', '019d-a7'],
    ['task_name', '/root/counter'],
  ])('that Codex knows by its %s runs until it reports or is closed', async (key, handle) => {
    const spawned = () =>
      history()
        .user('go')
        .calls(['spawn_agent', { message: 'Count.' }])
        .results(`{"${key}":"${handle}"}`)
    const then = (name) =>
      spawned()
        .calls([name, { target: handle }])
        .results('{}')
    const notice = `<subagent_notification>\n{"agent_path":"${handle}","status":{"completed":"Nine owls."}}`
    const isListed = async (built) => (await compacted(built)).text.includes(`: id ${handle} (ref`)
    expect(await isListed(then('send_message'))).toBe(true)
    expect(await isListed(then('close_agent'))).toBe(false)
    expect(await isListed(spawned().add(system(notice)))).toBe(false)
  })

  it('has each of its final answers quoted', async () => {
    const built = history().user('go')
    for (const said of [
      'FINAL_ANSWER\nPayload:\nNine owls.',
      'MESSAGE\nPayload:\nBusy.',
      'FINAL_ANSWER\nPayload:\nNo bats.',
    ]) {
      const content = [{ type: 'input_text', text: `Message Type: ${said}` }]
      const input = [{ type: 'agent_message', author: '/root/counter', recipient: '/root', content }]
      built.add(openaiResponses.read({ input }).messages[0]).says('Noted.')
    }
    expect((await compacted(built)).text).toMatch(
      /Answers of sub-agents:\n- \/root\/counter: «Nine owls.» \(ref \S+\n- \/root\/counter: «No bats.» \(ref \S+\n/,
    )
  })
})

describe('a path that was removed', () => {
  it.each([
    ['written', ['rm -rf /w/lib && git clone --depth 1 ../origin /w/lib']],
    ['written', ['cd /w && rm -rf lib', 'cd /w && git clone -b main ../lib.git']],
    ['written', ['rm -rf /w/lib', 'mkdir -p /w/lib/src']],
    ['written', ['rm -rf /w/lib', './setup', 'cat /w/lib/a.txt']],
    ['written', ['rm -rf /w/lib', './setup', 'cd /w/lib && make']],
    ['written', ['rm -rf /w/lib', 'echo a > /w/lib/a.txt']],
    ['deleted', ['mkdir /w/lib && cd /w/lib && make && cd .. && rm -rf lib']],
    ['deleted', ['cat /w/lib/a.txt && rm -rf /w/lib']],
    ['deleted', ['rm -rf /w/lib', 'mkdir /w/library']],
    ['deleted', ['rm -rf /w/lib', 'cat /w/lib/a.txt 2>/dev/null || echo gone']],
    ['deleted', ['rm -rf /w/lib', 'cat /w/lib/a.txt | head'], 'cat: /w/lib/a.txt: No such file or directory'],
  ])('is listed as %s after %j', async (verb, commands, output = 'ok') => {
    const built = history().user('go')
    for (const command of commands) built.calls(['Bash', { command }]).results(output)
    expect((await compacted(built)).text).toContain(`- /w/lib: ${verb} (`)
  })
})

describe('a receipt', () => {
  const refund = ['refund_order', { order: 7 }]
  const linesOf = async (built, word) =>
    (await compacted(built, { options: { keep: [] } })).text
      .split('## Ledger')[1]
      .split('## Lines')[0]
      .split('\n')
      .filter((line) => line.includes(word))

  it('of a silent success outlasts a retry that fails', async () => {
    const built = history().user('go').calls(refund).results('').calls(refund).fails('Error: timeout')
    expect(await linesOf(built, 'refund_order')).toEqual([
      expect.stringContaining('{"order":7}: answered'),
      expect.stringContaining('{"order":7}: failed'),
    ])
  })

  it('of a failure gives way to a retry that succeeds', async () => {
    const built = history().user('go').calls(refund).fails('Error: timeout').calls(refund).results('refunded')
    expect(await linesOf(built, 'refund_order')).toEqual([expect.stringMatching(/answered .*«refunded»/)])
  })

  it('has the short arguments that follow a long one, as they were written', async () => {
    const built = history().user('go')
    for (const name of ['ann', 'bob'])
      built
        .calls([
          'send_email',
          `{"body":"${prose(200, 'same').replaceAll('\n', ' ')}","to":"${name}@example.org","case":9007199254740993}`,
        ])
        .results('sent')
    expect(await linesOf(built, 'send_email')).toEqual([
      expect.stringContaining('"to":"ann@example.org","case":9007199254740993}: answered (ref'),
      expect.stringContaining('"to":"bob@example.org","case":9007199254740993}: answered (ref'),
    ])
  })

  it('is not taken for a repeat of one that differs only in what was cut', async () => {
    const built = history().user('go')
    const filler = '-H "Accept: text/plain" '.repeat(8)
    for (const order of [7, 8])
      built.calls(['Bash', { command: `curl -X POST ${filler} shop.test/refund/${order} ${filler}` }]).results('')
    expect(await linesOf(built, 'curl')).toEqual(Array(2).fill(expect.stringContaining('`: done (ref')))
  })
})
