// The build replaces this file with the values that it gives: see scripts/embed.mjs.
const { installed, noteInputs } = require('../../../scripts/embedding.cjs')

function tiktoken(name) {
  noteInputs(['node_modules/js-tiktoken'])
  return require(`js-tiktoken/ranks/${name}`)
}

module.exports = {
  o200k_base: () => tiktoken('o200k_base'),
  cl100k_base: () => tiktoken('cl100k_base'),
  claude: () => JSON.parse(installed('@anthropic-ai/tokenizer/claude.json')),
}
