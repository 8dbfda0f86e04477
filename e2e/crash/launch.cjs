// Runs a bundle from V8's code cache, which the first worker leaves behind. Compiling would be half of each start.
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs')
const { Script } = require('node:vm')

const [, , filename] = process.argv
const cache = `${filename}.cache`
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined
const script = new Script(`(require) => {${readFileSync(filename, 'utf8')}\n}`, { filename, cachedData })
script.runInThisContext()(require)

if (!cachedData) {
  setTimeout(() => {
    writeFileSync(`${cache}.${process.pid}`, script.createCachedData())
    renameSync(`${cache}.${process.pid}`, cache)
  }, 100)
}
