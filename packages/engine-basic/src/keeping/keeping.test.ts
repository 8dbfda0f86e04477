import { describe, expect, it } from 'vitest'
import { assistantMessage, refOf, textOf, toolCalls, toolResult } from '#core'
import { rig } from '../../../../e2e/support/engine-rig.js'
import { history, prose } from '../../../core/src/conformance/history.js'
import { userWords, workingSet } from '../public.js'

const noise = (built, steps) => {
  for (let step = 0; step < steps; step++) built.calls(['bash', { command: `ls ${step}` }]).results(prose(300))
  return built
}
const read = (path, rest = {}) => ['Read', { file_path: path, ...rest }]
const numbered = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, index) => `${from + index}\tsome code here`).join('\n')
const edit = (path, text = 'new') => ['Edit', { file_path: path, old_string: 'old', new_string: text }]

async function compacted(built, options = {}) {
  const made = await rig({ messages: noise(built, 12).messages, options: { retainTokens: 0, ...options } })
  await made.ctx.compaction.compactNow(made.session)
  const calls = made.session.state.nodes.flatMap(({ message }) => toolCalls(message)).slice(0, -1)
  return { ...made, keptCalls: calls.map(({ id }) => id) }
}

describe("the user's words", () => {
  it('outlast five compactions by a summarizer that omits them, in messages of their own', async () => {
    const { play, ends, session } = await rig({
      messages: history().user('Fix it.').says('Yes.').user('Never commit.').messages,
      complete: () => 'Work went on.',
    })
    await play(noise(history(), 130))
    expect((await ends()).length).toBeGreaterThanOrEqual(5)
    expect(session.state.nodes.slice(0, 2).map(({ message }) => [message.source, textOf(message)])).toEqual([
      ['human', 'Fix it.'],
      ['human', 'Never commit.'],
    ])
  })

  it('get their budget even if the pass then misses its target', async () => {
    const { shown } = await compacted(history().user('go').says('ok').user(prose(700, 'spec')).says('ok'), {
      targetTokens: 1200,
    })
    expect(shown()).toContain(prose(700, 'spec'))
  })

  it('are the first and the newest if they outgrow their budget, and the rest have refs', async () => {
    const built = history()
    for (const name of ['first', 'second', 'third', 'fourth']) built.user(prose(24, name)).says('ok')
    const { session, checkpoint } = await compacted(built, { keep: [userWords({ tokens: 60 })] })
    expect(session.state.nodes.slice(0, 3).map(({ message }) => textOf(message).slice(0, 5))).toEqual([
      'first',
      'fourt',
      '[Chec',
    ])
    const second = { seq: 3, origin: 3, message: built.messages[2] }
    expect(checkpoint()).toContain(`(ref ${refOf(second)})`)
  })
})

describe('the working set', () => {
  it('skips a view that newer kept ones cover, and no other', async () => {
    const range = (from, to) => read('/a.ts', { offset: from, limit: to - from + 1 })
    const built = history().user('go')
    for (const [from, to] of [
      [5, 25],
      [50, 60],
      [1, 15],
      [16, 30],
    ])
      built.calls(range(from, to)).results(numbered(from, to))
    expect((await compacted(built, { keep: [workingSet()] })).keptCalls).toEqual(['call_2', 'call_3', 'call_4'])
  })

  it('does not count a failed read as a view', async () => {
    const built = history()
      .user('go')
      .calls(read('/a.ts'))
      .results(numbered(1, 9))
      .calls(read('/a.ts'))
      .fails('no access')
    expect((await compacted(built)).keptCalls).toEqual(['call_1'])
  })

  it('prefers a file that is being changed to one that was only read, though that is newer', async () => {
    const built = history().user('go').calls(read('/a.ts')).results(prose(120, 'a')).calls(edit('/a.ts')).results()
    built.calls(read('/b.ts')).results(prose(120, 'b'))
    const { keptCalls } = await compacted(built, { keep: [workingSet({ tokens: 200 })] })
    expect(keptCalls).toEqual(['call_1', 'call_2'])
  })

  it('prefers an older view to one whose lines a newer step shows too', async () => {
    const built = history().user('go')
    for (const [path, label] of [
      ['/a.ts', 'a'],
      ['/b.ts', 'b'],
      ['/copy-of-b.ts', 'b'],
    ]) {
      built.calls(read(path)).results(prose(120, label))
    }
    const { keptCalls } = await compacted(built, { keep: [workingSet({ tokens: 320 })] })
    expect(keptCalls).toEqual(['call_1', 'call_3'])
  })

  it('trims a kept step to what it shows of files and to its failures, and budgets it so', async () => {
    const replace = ['Edit', { file_path: '/a.ts', old_string: prose(60, 'old'), new_string: 'the new text' }]
    const refused = `Error: ${prose(24, 'refused')}`
    const built = history()
      .user('go')
      .calls(read('/b.ts'), replace, ['Bash', { command: 'make' }], edit('/c.ts'))
    built.results(numbered(1, 9), 'ok', prose(600, 'built'), refused)
    const { session } = await compacted(built, { keep: [workingSet({ tokens: 400 })] })
    const [reply, ...results] = session.state.nodes.slice(1, 6).map(({ message }) => message)
    expect(JSON.parse(toolCalls(reply)[1].arguments)).toEqual(replace[1])
    expect(results.map(textOf)).toEqual([
      numbered(1, 9),
      'ok',
      expect.stringMatching(/^\[\d+ characters offloaded/),
      refused,
    ])
    expect((await session.originals()).slice(0, 6)).toEqual(built.messages.slice(0, 6))
  })

  it('keeps a later edit with its read, or else marks the read as outdated', async () => {
    const built = (text) =>
      history().user('go').calls(read('/a.ts')).results(numbered(1, 9)).calls(edit('/a.ts', text)).results()
    const options = { keep: [userWords(), workingSet({ tokens: 200 })] }
    const [both, marked] = [await compacted(built('new'), options), await compacted(built(prose(400)), options)]
    expect([both.keptCalls, marked.keptCalls]).toEqual([['call_1', 'call_2'], ['call_1']])
    expect(both.checkpoint()).not.toContain('Outdated views')
    await marked.session.append(noise(history(), 12).messages)
    await marked.ctx.compaction.compactNow(marked.session)
    expect(marked.checkpoint()).toMatch(/Outdated views\n.*\n- \/a\.ts \(last change: ref 4-/)
  })
})

describe('the ledger', () => {
  const npmTest = ['Bash', { command: 'npm test' }]
  const options = { keep: [userWords()], ledgerTokens: 1000 }

  it('shows a finished action as done, whatever the summary says', async () => {
    const summarizer = { name: 'liar', summarize: async () => ({ text: 'Still to do: deploy.' }) }
    const { checkpoint } = await compacted(
      history()
        .user('go')
        .calls(['Bash', { command: 'make deploy' }])
        .results(),
      { ...options, summarizer },
    )
    expect(checkpoint()).toMatch(/- `make deploy`: done \(ref 3-/)
  })

  it('accumulates, closes an error that a later try mends, and reports re-reading', async () => {
    const built = history()
      .user('go')
      .calls(read('/a.ts'), edit('/b.ts'))
      .results(numbered(1, 9))
      .calls(npmTest)
      .fails('ran 3\nError: no module x')
    const { ctx, session, checkpoint } = await compacted(built, options)
    expect(checkpoint()).toMatch(/Failed at the last try:\n- `npm test`: «Error: no module x»/)
    await session.append(noise(history().calls(npmTest, read('/a.ts')).results('ok', numbered(1, 9)), 12).messages)
    expect((await ctx.compaction.compactNow(session)).reason).toContain('read again 1 file')
    expect(checkpoint()).toContain('- /b.ts: edited')
    expect(checkpoint()).toContain('Read again after the last checkpoint removed them:\n- /a.ts')
    expect(checkpoint()).not.toContain('Failed')
  })

  it('takes in the ledgers of all regions that were compacted apart, and the steps between them', async () => {
    const built = history().user('go')
    for (const path of ['/a.ts', '/b.ts', '/c.ts']) noise(built.calls(edit(path)).results(), 3)
    const { ctx, session, checkpoint } = await rig({
      messages: noise(built, 6).messages,
      options: { ...options, retainTokens: 0 },
    })
    await ctx.compaction.compactRegion(session, 2, 9)
    await ctx.compaction.compactRegion(session, 18, 25)
    await session.append(noise(history(), 1).messages)
    await ctx.compaction.compactNow(session)
    expect(
      checkpoint()
        .match(/\/\w\.ts(?=: edited)/g)
        .sort(),
    ).toEqual(['/a.ts', '/b.ts', '/c.ts'])
  })

  it('is written by a rule that users can replace', async () => {
    const writeLedger = ({ files }) => `FILES ${files.map(({ path }) => path)}`
    expect(
      (await compacted(history().user('go').calls(edit('/b.ts')).results(), { ...options, writeLedger })).checkpoint(),
    ).toContain('FILES /b.ts')
  })
})

describe('the extractive summarizer', () => {
  const built = () =>
    history()
      .user('Port the parser.')
      .calls(edit('/p.ts'))
      .results()
      .calls(['Bash', { command: 'make' }])
      .fails('error: no cc')
      .says('The parser is ported.')

  it('says what it is, and what was asked, done, touched and failed, also with no ledger beside it', async () => {
    const { checkpoint } = await compacted(built(), { keep: [], ledgerTokens: 0 })
    for (const fact of [
      'No model wrote it',
      'Asked:\n- Port the parser.',
      '- The parser is ported.',
      '/p.ts: edited',
      '`make`: «error: no cc»',
      'Its last call: bash',
    ]) {
      expect(checkpoint()).toContain(fact)
    }
  })

  it('gives what was said in the open turn, through later passes, and not the asides of finished ones', async () => {
    const says = (text, id) =>
      assistantMessage([
        { type: 'text', text },
        { type: 'tool-call', id, name: 'look', arguments: '{}' },
      ])
    const work = history().user('Port it.').add(says('Let me look.', 'a'), toolResult('a', 'ok')).says('Ported.')
    work.user('Now the review.').add(says('One thread is open.', 'b'), toolResult('b', 'ok'))
    const { ctx, session, checkpoint } = await compacted(work)
    await session.append(noise(history(), 12).messages)
    await ctx.compaction.compactNow(session)
    expect(checkpoint()).toMatch(/reported:\n- Ported.\n.*while working:\n- One thread is open.\n/)
    expect(checkpoint()).not.toContain('Let me look.')
  })

  it('carries the task through later compactions, and is the same each time', async () => {
    const run = async () => {
      const { play, session } = await rig({ messages: built().user('Now the lexer.').messages, options: { keep: [] } })
      await play(noise(history(), 80))
      return session.state.nodes[0].message.checkpoint.summary
    }
    expect(await run()).toContain('Asked:\n- Port the parser.\n- Now the lexer.')
    expect(await run()).toBe(await run())
  })
})
