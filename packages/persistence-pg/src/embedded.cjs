// The build replaces this file with the values that it gives: see scripts/embed.mjs.
const { installed, program } = require('../../../scripts/embedding.cjs')

const pglite = async (name) => installed(`@electric-sql/pglite/dist/${name}`)

module.exports = {
  holder: () => program('packages/persistence-pg/src/holder.ts'),
  thread: () => program('packages/persistence-pg/src/pglite-thread.ts'),
  postgres: () => pglite('pglite.wasm'),
  initdb: () => pglite('initdb.wasm'),
  shared: () => pglite('pglite.data'),
}
