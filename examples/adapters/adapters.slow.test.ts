import { type ChildProcess, spawn } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { afterAll, beforeAll, describe, inject, it } from 'vitest'
import { verifyLog } from '#core'
import { createFoldback } from '#foldback'
import { auditor, CODE, PAGES } from '../../e2e/support/auditor.js'
import { outcomeOf, ROOT, scratchFolder } from '../../e2e/support/cli.js'
import { embeddedFromSource } from '../../e2e/support/embedded-from-source.js'
import { ModelServer } from '../../e2e/support/model-server.js'
import { freshDb } from '../../e2e/support/postgres.js'

const EXAMPLES = ['langchain', 'ai-sdk', 'anthropic', 'openai-responses', 'openai-chat']

let outdir: string

// Each example starts twice, and as one file it starts several times faster. It finds what is left out from here.
beforeAll(async () => {
  mkdirSync(join(ROOT, 'node_modules/.cache'), { recursive: true })
  outdir = mkdtempSync(join(ROOT, 'node_modules/.cache/foldback-examples-'))
  // `npm run test:newest` has SDKs of its own. esbuild looks an alias up from its working folder.
  const { folder = ROOT, names = [] } = inject('sdks') ?? {}
  await build({
    absWorkingDir: folder,
    alias: Object.fromEntries(names.map((name) => [name, name])),
    entryPoints: EXAMPLES.map((name) => join(ROOT, `examples/adapters/${name}.ts`)),
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    platform: 'node',
    format: 'esm',
    tsconfig: join(ROOT, 'tsconfig.json'),
    external: ['@electric-sql/pglite'],
    plugins: [embeddedFromSource],
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url)" },
    logLevel: 'error',
  })
})
afterAll(() => rmSync(outdir, { recursive: true, force: true }))

describe.concurrent('a 300-step loop in a window of 16,000 tokens', { timeout: 300_000 }, () => {
  it.for(EXAMPLES)(
    'on %s is killed halfway, resumes, and retrieves a fact from step 3',
    async (name, { expect, onTestFinished }) => {
      let child: ChildProcess
      const server = await ModelServer.start({
        window: 16_000,
        reply(request, turn) {
          if (turn === PAGES / 2) child.kill('SIGKILL')
          return turn < PAGES + 5 ? auditor(request) : `I am lost. The last that I read was: ${request.lastText}`
        },
      })
      onTestFinished(() => server.close())
      const db = await freshDb()
      const env = {
        PATH: process.env.PATH,
        FOLDBACK_DB: db,
        SAVED_MESSAGES: join(scratchFolder(onTestFinished), 'messages.json'),
        OPENAI_BASE_URL: server.url,
        OPENAI_API_KEY: 'test',
        ANTHROPIC_BASE_URL: server.url,
        ANTHROPIC_API_KEY: 'test',
      }
      const run = () => {
        child = spawn(process.execPath, [join(outdir, `${name}.mjs`)], { cwd: ROOT, env })
        return outcomeOf(child)
      }
      onTestFinished(() => void child.kill())

      expect(await run()).toEqual({ code: null, stdout: '', stderr: '' })
      expect(await run()).toEqual({
        code: 0,
        stdout: expect.stringContaining('The code is seven amber owls.'),
        stderr: '',
      })
      expect(server.refusals).toEqual([])
      // One request for each page, the one that was killed, the lookup and the answer.
      expect(server.requests).toHaveLength(PAGES + 3)
      expect(JSON.stringify(server.requests.at(-2).body)).not.toMatch(CODE)

      const ctx = await createFoldback({ db })
      onTestFinished(() => ctx.dispose())
      const session = await ctx.sessions.get(`logbook-${name.replace('openai-', '')}`)
      const originals = await session.originals()
      expect(originals).toHaveLength(2 * (PAGES + 2))
      expect(originals.filter(({ usage }) => usage?.input > 0)).toHaveLength(PAGES + 2)
      expect(await verifyLog(session.log)).toMatchObject({ ok: true })
    },
  )
})
