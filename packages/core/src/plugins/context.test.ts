import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { plainCodec } from '../conformance/plain-codec.js'
import { Context, deadlineOf, definePlugin, MemoryLog, userMessage } from '../index.js'

function plugin(name, { needs = [], provides = [], trace = [], fail = false } = {}) {
  return definePlugin({
    name,
    needs,
    provides,
    options: z.strictObject({ size: z.number().default(1) }),
    start(scope, options) {
      for (const service of provides) scope.provide(service, { by: name, ...options })
      scope.add('pruner', { name, prune: () => [] })
      scope.onDispose(async () => {
        await new Promise((resolve) => setTimeout(resolve, needs.length * 5))
        trace.push(`stop ${name}`)
      })
      if (fail) throw new Error(`${name} broke`)
      trace.push(`start ${name}`)
    },
  })
}

describe('installing', () => {
  it('starts a plugin once what it needs is there, in any order', async () => {
    const trace = []
    const ctx = new Context()
    await ctx.plugin(plugin('engine', { needs: ['llm'], provides: ['compaction'], trace }), { size: 3 })
    await ctx.plugin(plugin('model', { provides: ['llm'], trace }))
    expect(trace).toEqual(['start model', 'start engine'])
    expect(ctx.compaction).toEqual({ by: 'engine', size: 3 })
  })

  it('names the missing service when a context with a waiting plugin is used', async () => {
    const ctx = new Context()
    await ctx.plugin(plugin('engine', { needs: ['llm'] }))
    expect(() => ctx.sessions).toThrow('plugin engine waits for "llm"')
  })

  it('names a service that nobody provides', async () => {
    await expect(new Context().sessions.open('a')).rejects.toThrow('no plugin provides "log"')
  })

  it('refuses an unknown option', async () => {
    await expect(new Context().plugin(plugin('a'), { sise: 2 })).rejects.toThrow(/plugin a: .*"sise"/)
    expect(() => new Context({ lease: 5 })).toThrow(/"lease"/)
  })

  it('refuses two providers of one service, and keeps the first', async () => {
    const ctx = new Context()
    await ctx.plugin(plugin('a', { provides: ['llm'] }))
    await expect(ctx.plugin(plugin('b', { provides: ['llm'] }))).rejects.toThrow('a and b both provide "llm"')
    expect(ctx.llm.by).toBe('a')
  })

  it('refuses a cycle of any length', async () => {
    const ctx = new Context()
    await ctx.plugin(plugin('a', { needs: ['log'], provides: ['llm'] }))
    await ctx.plugin(plugin('b', { needs: ['llm'], provides: ['compaction'] }))
    await expect(ctx.plugin(plugin('c', { needs: ['compaction'], provides: ['log'] }))).rejects.toThrow(/cycle/)
    await expect(new Context().plugin(plugin('d', { needs: ['llm'], provides: ['llm'] }))).rejects.toThrow(/cycle/)
  })

  it('leaves nothing behind of an install that fails', async () => {
    const trace = []
    const ctx = new Context()
    await expect(ctx.plugin(plugin('a', { provides: ['llm'], trace, fail: true }))).rejects.toThrow('a broke')
    expect([ctx.optional('llm'), ctx.all('pruner'), trace]).toEqual([undefined, [], ['stop a']])
  })

  it('takes an install back if a plugin that it woke fails', async () => {
    const ctx = new Context()
    await ctx.plugin(plugin('a', { needs: ['llm'], fail: true }))
    await expect(ctx.plugin(plugin('b', { provides: ['llm'] }))).rejects.toThrow('a broke')
    expect([ctx.optional('llm'), ctx.all('pruner')]).toEqual([undefined, []])
  })

  it('refuses a plugin that does not provide what it names', async () => {
    const liar = definePlugin({ name: 'liar', provides: ['llm'], options: z.object({}), start() {} })
    await expect(new Context().plugin(liar)).rejects.toThrow('provides "llm", but did not')
  })
})

describe('disposing', () => {
  it('goes in reverse order of dependency, waiting for each', async () => {
    const trace = []
    const ctx = new Context()
    await ctx.plugin(plugin('engine', { needs: ['log', 'llm'], trace }))
    await ctx.plugin(plugin('model', { needs: ['log'], provides: ['llm'], trace }))
    await ctx.plugin(plugin('db', { provides: ['log'], trace }))
    await ctx.dispose()
    expect(trace.slice(3)).toEqual(['stop engine', 'stop model', 'stop db'])
    expect(() => ctx.sessions).toThrow('disposed')
  })

  it('stops what needs a plugin, and starts it again with the next provider', async () => {
    const trace = []
    const ctx = new Context()
    const first = await ctx.plugin(plugin('first', { provides: ['llm'], trace }))
    await ctx.plugin(plugin('user', { needs: ['llm'], trace }))
    await first.dispose()
    await ctx.plugin(plugin('second', { provides: ['llm'], trace }))
    expect(trace.slice(2)).toEqual(['stop user', 'stop first', 'start second', 'start user'])
    expect(ctx.all('pruner').map(({ name }) => name)).toEqual(['second', 'user'])
  })

  it('removes the hooks of a plugin, which run by their order and not by that of installing', async () => {
    const ran = []
    const hook = (name, order) =>
      definePlugin({
        name,
        options: z.object({}),
        start: (scope) => scope.on('agent/pre-step', () => ran.push(name), { order }),
      })
    const ctx = new Context()
    await ctx.plugin(MemoryLog)
    const late = await ctx.plugin(hook('late', 5))
    await ctx.plugin(hook('early', 0))
    const session = await ctx.sessions.open('a')
    await session.append(userMessage('hi'))
    await session.prepare(plainCodec)
    await late.dispose()
    await session.prepare(plainCodec)
    expect(ran).toEqual(['early', 'late', 'early'])
  })
})

describe('a child context', () => {
  const names = (ctx) => ctx.all('pruner').map(({ name }) => name)

  it("has its parent's services and extensions beside its own, and shows the parent none", async () => {
    const parent = new Context()
    await parent.plugin(plugin('shared', { provides: ['llm', 'log'] }))
    const child = new Context({ parent })
    await child.plugin(plugin('own', { needs: ['log'], provides: ['llm'] }))
    await parent.plugin(plugin('later'))
    expect([child.llm.by, child.log.by, parent.llm.by]).toEqual(['own', 'shared', 'shared'])
    expect([names(child), names(parent)]).toEqual([
      ['own', 'shared', 'later'],
      ['shared', 'later'],
    ])
    await child.dispose()
    expect(parent.llm.by).toBe('shared')
  })

  it("has its parent's options, but for those that it gives", async () => {
    const parent = new Context({ owner: 'parent', maxWaitMs: 5 })
    await parent.plugin(MemoryLog)
    const session = await new Context({ parent, maxWaitMs: 60_000, owner: undefined }).sessions.open('a')
    await session.compact({ trigger: 'manual', planned: session.state }, () => {
      expect(session.state.bracket.owner).toBe('parent')
      return { outcome: 'skipped', code: 'test', reason: '' }
    })
    expect(session.state.lastBracket.code).toBe('test')
    expect(deadlineOf(session, 0)).toBe(60_000)
  })

  it('that installs a plugin again has its tool, its projection and its hook once', async () => {
    const ran = []
    const engine = (by) =>
      definePlugin({
        name: 'engine',
        provides: ['compaction'],
        options: z.strictObject({}),
        start(scope) {
          scope.provide('compaction', { by })
          scope.add('tool', { name: 'look', description: by })
          scope.add('projection', { name: 'events', version: 1, initial: 0, apply: (count) => count + 1 })
          scope.on('agent/pre-step', () => ran.push(by))
        },
      })
    const parent = new Context()
    await parent.plugin(MemoryLog)
    await parent.plugin(engine('parent'))
    const child = new Context({ parent })
    const own = await child.plugin(engine('child'))
    const session = await child.sessions.open('a')
    await session.prepare(plainCodec)
    expect(session.state.header.tools).toEqual([{ name: 'look', description: 'child' }])
    expect(session.state.projections.events).toBe(session.state.head + 1)
    await own.dispose()
    await session.prepare(plainCodec)
    expect(ran).toEqual(['child', 'parent'])
  })

  it('waits for a service of its parent without holding the parent up, and stops before it', async () => {
    const trace = []
    const parent = new Context()
    const child = new Context({ parent })
    await child.plugin(plugin('user', { needs: ['llm'], trace }))
    expect(names(parent)).toEqual([])
    expect(() => child.sessions).toThrow('waits for "llm"')
    await parent.plugin(plugin('model', { provides: ['llm'], trace }))
    await parent.dispose()
    expect(trace).toEqual(['start model', 'start user', 'stop user', 'stop model'])
    expect(() => child.sessions).toThrow('disposed')
  })

  it("falls back on its parent's service when its own is disposed", async () => {
    const parent = new Context()
    await parent.plugin(plugin('shared', { provides: ['llm'] }))
    const child = new Context({ parent })
    const own = await child.plugin(plugin('own', { provides: ['llm'] }))
    await child.plugin(plugin('user', { needs: ['llm'] }))
    await own.dispose()
    expect([child.llm.by, names(child)]).toEqual(['shared', ['user', 'shared']])
  })
})

it.each([undefined, () => undefined, { name: 'Bare', start() {} }])(
  'says what a plugin is, when given %j',
  async (given) => {
    await expect(new Context().plugin(given)).rejects.toMatchObject({
      code: 'bad-options',
      message: expect.stringContaining('a zod schema'),
    })
  },
)
