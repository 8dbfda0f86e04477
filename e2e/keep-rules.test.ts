import { readFileSync } from 'node:fs'
import * as foldback from 'foldback'
import * as kit from 'foldback/kit'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { KeepFailures } from '../examples/keep-rule.js'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { rig } from './support/engine-rig.js'

const { definePlugin, userWords, workingSet } = foldback

function busy(built = history().user('Fix it.')) {
  for (let step = 0; step < 12; step++) built.calls(['bash', { command: `ls ${step}` }]).results(prose(300))
  return built.messages
}

const adding = (rule) =>
  definePlugin({ name: rule.name, options: z.object({}), start: (scope) => scope.add('keepRule', rule) })

/** Keeps the step whose result opens with the word `marked`. */
const marked = (rest = {}) => ({
  name: 'marked',
  budget: () => 500,
  choose: ({ steps }) => steps.filter(({ nodes }) => foldback.textOf(nodes.at(-1).message).startsWith('marked')),
  ...rest,
})
const withMarked = () => busy(history().user('Fix it.').calls('look').results(prose(50, 'marked')))

describe("a plugin's keep rule", () => {
  it.each([
    ['as listed', (rules) => rules],
    ['in reverse', (rules) => rules.toReversed()],
  ])('is served by its order and then its name, when installed %s', async (_, arranged) => {
    const served = new Set()
    const spy = (rule) => ({ budget: () => 0, ...rule, choose: () => served.add(rule.name) && [] })
    const keep = [userWords(), { name: 'listed' }, workingSet()].map(spy)
    const { ctx, session } = await rig({ messages: busy(), options: { keep } })
    const added = [{ name: 'last', order: 101 }, { name: 'b' }, { name: 'a' }, { name: 'first', order: -101 }]
    for (const rule of arranged(added)) await ctx.plugin(adding(spy(rule)))
    await ctx.compaction.compactNow(session)
    expect([...served]).toEqual(['first', 'user-words', 'listed', 'a', 'b', 'working-set', 'last'])
  })

  it('is named in the log beside the steps that it kept', async () => {
    const { ctx, session, dataOf } = await rig({ messages: withMarked() })
    const [request, call] = session.state.nodes.map(({ origin }) => origin)
    await ctx.plugin(adding(marked()))
    await ctx.compaction.compactNow(session)
    expect((await dataOf('compaction/summary'))[0].kept.slice(0, 2)).toEqual([
      { rule: 'live-request', steps: [request] },
      { rule: 'marked', steps: [call] },
    ])
  })

  it('keeps its steps beside the built-in rules, until its plugin is disposed of', async () => {
    const { ctx, session, shown } = await rig({ messages: withMarked() })
    const installed = await ctx.plugin(adding(marked()))
    await ctx.compaction.compactNow(session)
    expect(shown()).toContain(`Fix it.\n\n${prose(50, 'marked')}`)
    await installed.dispose()
    await session.append(busy(history().user('More.')))
    await ctx.compaction.compactNow(session)
    expect(shown()).not.toContain(prose(50, 'marked'))
  })

  it.each([
    [{ inRegions: true }, true],
    [{}, false],
    [{ name: 'user-words' }, false],
  ])('with %o applies in a region: %s', async (rest, kept) => {
    const { ctx, session, shown } = await rig({ messages: withMarked() })
    await ctx.plugin(adding(marked(rest)))
    const { nodes } = session.state
    const result = await ctx.compaction.compactRegion(session, nodes[0].seq, nodes.at(-3).seq)
    expect(result.outcome).toBe('committed')
    expect(shown().includes(prose(50, 'marked'))).toBe(kept)
  })
})

it('the built-in rules use no value of the core that an outsider cannot import', () => {
  const used = ['user-words', 'working-set', 'rank-views', 'coverage']
    .map((name) => readFileSync(new URL(`../packages/engine-basic/src/keeping/${name}.ts`, import.meta.url), 'utf8'))
    .flatMap((source) => [...source.matchAll(/^import \{([^}]*)\} from '(?:#|\.\.\/(?!shared\/tuning))/gm)])
    .flatMap(([, names]) => names.split(',').map((name) => name.trim()))
    .filter((name) => name && !name.startsWith('type '))
  expect(used).toContain('offload')
  expect(used.filter((name) => !(name in foldback || name in kit))).toEqual([])
})

it('the example keeps the output of a command that still fails, and not of one that has passed since', async () => {
  const [stillFailing, fixed] = [prose(80, 'assertion'), prose(80, 'warning')]
  const run = (command) => ['Bash', { command }]
  const built = history().user('Fix it.')
  built.calls(run('npm test')).results(`Exit code 1\n${stillFailing}`)
  built.calls(run('npm run lint')).results(`Exit code 1\n${fixed}`)
  built.calls(run('npm run lint')).results('clean')
  const messages = busy(built)
  async function requestWith(...plugins) {
    const { ctx, session } = await rig({ messages })
    for (const plugin of plugins) await ctx.plugin(plugin)
    await ctx.compaction.compactNow(session)
    let sent = ''
    await session.step(plainCodec, (request) => {
      sent = request.messages.map(foldback.textOf).join('\n')
      return foldback.assistantMessage('ok')
    })
    return sent
  }
  expect(await requestWith()).not.toContain(stillFailing)
  const request = await requestWith(KeepFailures)
  expect(request).toContain(stillFailing)
  expect(request).not.toContain(fixed)
})
