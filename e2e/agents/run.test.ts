import { describe, expect, it } from 'vitest'
import { COMMAND } from '../support/cli.js'
import { logsIn } from '../support/serve.js'
import { expectStoryHeld } from './checks.js'
import { CLIENTS } from './clients.js'
import { stageFor, WINDOW } from './stage.js'
import { FACT, promptFor } from './story.js'

describe('foldback run', () => {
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
      expect(JSON.stringify(model.requests.map(({ headers }) => headers))).not.toMatch(/foldback|\/token\//)
      expectStoryHeld(client, model.requests, await logsIn(db))
    },
  )
})
