// A home, a project and a strict model for one client, all of which end with the test.
import { execFileSync, spawn } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { networkInterfaces } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { outcomeOf, scratchFolder } from '../support/cli.js'
import { ModelServer, type ReceivedRequest } from '../support/model-server.js'
import { CACHE, type Client, withoutClientsOwn } from './clients.js'
import { projectFiles, replyTo } from './story.js'

if (Object.keys(networkInterfaces()).join() !== 'lo' || !CACHE)
  throw new Error('run these tests with npm run test:agents')

export const WINDOW = 48_000
/** A folder in which each test leaves its home, its database and the requests that the model got, to be read. */
const KEEP = process.env.AGENTS_KEEP

function write(folder: string, files: Record<string, string | object>): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content))
  }
}

/** `before` runs while the model holds a request. */
export async function stageFor(client: Client, before?: (request: ReceivedRequest) => Promise<void>, window = WINDOW) {
  if (KEEP) mkdirSync(KEEP, { recursive: true })
  const root = KEEP ? mkdtempSync(join(KEEP, `${client.name.replace(/\W+/g, '-')}-`)) : scratchFolder()
  const [home, project, db] = [join(root, 'home'), join(root, 'project'), join(root, 'db')]
  mkdirSync(home)
  write(project, projectFiles())
  execFileSync('git', ['init', '--quiet', project])
  const model = await ModelServer.start({
    window,
    checked: withoutClientsOwn,
    async reply(request) {
      await before?.(request)
      return replyTo(request, client, project)
    },
  })
  onTestFinished(() => {
    if (KEEP) write(root, { 'requests.jsonl': model.requests.map((each) => JSON.stringify(each)).join('\n') })
    return model.close()
  })

  /** Runs a command, with the client configured to call `url`. Nothing may change that configuration. */
  async function run(words: string[], url: string, key = 'dummy-key'): Promise<{ stdout: string; stderr: string }> {
    const { files, env } = client.setup(url, key)
    write(home, files)
    const configuration = () => Object.keys(files).map((name) => readFileSync(join(home, name), 'utf8'))
    const written = configuration()
    const [file = '', ...args] = words
    const usual = { HOME: home, PATH: `${CACHE}/tools/bin:/usr/bin:/bin`, LANG: 'C.UTF-8', SHELL: '/bin/bash' }
    const child = spawn(file, args, { cwd: project, env: { ...usual, ...env }, stdio: ['ignore', 'pipe', 'pipe'] })
    onTestFinished(() => void child.kill())
    const { code, ...output } = await outcomeOf(child)
    expect(model.refusals).toEqual([])
    expect(code, `${output.stdout}\n${output.stderr.slice(-2000)}`).toBe(0)
    expect(configuration()).toEqual(written)
    return output
  }

  return { model, db, run }
}
