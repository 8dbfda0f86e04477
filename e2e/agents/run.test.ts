import { describe, expect, it } from 'vitest'
import { COMMAND } from '../support/cli.js'
import { logsIn } from '../support/serve.js'
import { expectStoryHeld } from './checks.js'
import { CLIENTS } from './clients.js'
import { stageFor, WINDOW } from './stage.js'
import { FACT, promptFor, RETRIEVE } from './story.js'

describe('foldback run', () => {
  it.each(CLIENTS.slice(0, 1))(
    'with --shadow, sends what $name wrote, and tells what it would have saved',
    async (client) => {
      const { model, db, run } = await stageFor(client, undefined, Infinity)
      const through = [process.execPath, COMMAND, 'run', '--shadow', '--window', `${WINDOW}`, '--db', db, '--']

      const { stderr } = await run([...through, ...client.command(promptFor('first'), false)], model.url)

      expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain(RETRIEVE)
      expect(model.requests.at(-1).tokens).toBeGreaterThan(WINDOW)
      expect(stderr).toMatch(/in the shadow: \d+ calls, [1-9]\d* pass.*foldback inspect '?shadow:/s)
      expect((await logsIn(db))[0]).toContain('compaction/end')
    },
  )

  it.each(CLIENTS)(
    'points $name at the upstream of its own configuration, and finds its session under a new key',
    async (client) => {
      const { model, db, run } = await stageFor(client)
      const through = [process.execPath, COMMAND, 'run', '--window', `${WINDOW}`, '--db', db, '--']

      await run([...through, ...client.command(promptFor('first'), false)], model.url, 'dummy-key')
      const { stdout, stderr } = await run(
        [...through, ...client.command(promptFor('second'), true)],
        model.url,
        'dummy-key-2',
      )

      expect(stdout).toContain(`The code is ${FACT}.`)
      expect(stderr).toMatch(/foldback inspect /)
      // Codex names the project's folder in a header, and the test's own folder is foldback-test-*.
      expect(JSON.stringify(model.requests.map(({ headers }) => headers))).not.toMatch(/foldback(?!-test-)|\/token\//)
      expectStoryHeld(client, model.requests, await logsIn(db))
    },
  )
})
