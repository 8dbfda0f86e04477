import { definePlugin } from '#core'
import type { Backend } from './backend.js'
import { Database } from './database.js'
import { PostgresEventLog } from './event-log.js'
import { type Options, optionsSchema } from './options.js'

const DEFAULT_FOLDER = '.foldback'

async function backendFor(options: Options): Promise<Backend> {
  const { url, folder = DEFAULT_FOLDER } = options
  if (url !== undefined) return new (await import('./server.js')).Server(url, options)
  return new (await import('./folder.js')).Folder(folder, options)
}

/** The log on Postgres: a server, or one embedded in a folder. It connects, and creates its tables, when first used. */
export const PostgresLog = definePlugin({
  name: 'PostgresLog',
  provides: ['log'],
  options: optionsSchema,
  async start(scope, options) {
    const database = new Database(await backendFor(options), options.schema, scope.logger)
    scope.onDispose(() => database.close())
    scope.provide('log', new PostgresEventLog(database))
  },
})
