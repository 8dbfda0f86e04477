// The build replaces this file with the values that it gives: see scripts/embed.mjs.
const { program } = require('../../../scripts/embedding.cjs')

module.exports = { matcher: () => program('packages/tools/src/matcher-thread.ts') }
