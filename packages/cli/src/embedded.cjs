// The build replaces this file with the values that it gives: see scripts/embed.mjs.
const { bundled } = require('../../../scripts/embedding.cjs')

module.exports = {
  version: () => require('../../../package.json').version,
  page: () => bundled('packages/cli/page/main.tsx', { minify: true }),
}
