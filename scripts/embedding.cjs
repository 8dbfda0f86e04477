// What a package's `embedded.cjs` needs to read its files from the sources. The build stores what those functions return.
const { readFileSync } = require('node:fs')
const { join } = require('node:path')

const ROOT = join(__dirname, '..')
/** The npm packages of which something has been embedded. The build ships their licences. */
const packages = new Set()

function noteInputs(paths) {
  for (const path of paths) {
    const [folder] = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(path) ?? []
    if (folder) packages.add(folder)
  }
}

/** A file of an installed package, by its path under `node_modules`. */
function installed(path) {
  noteInputs([`node_modules/${path}`])
  return readFileSync(join(ROOT, 'node_modules', path))
}

function bundled(entry, options) {
  const { outputFiles, metafile } = require('esbuild').buildSync({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outdir: 'unwritten',
    bundle: true,
    write: false,
    metafile: true,
    ...options,
  })
  noteInputs(Object.keys(metafile.inputs))
  return outputFiles.map(({ text }) => text)
}

/** One script that needs no file, for a thread or a process to run. */
function program(entry) {
  const [script] = bundled(entry, {
    platform: 'node',
    minify: true,
    // PGlite makes a `require` for Node's own modules from its address, so any file's address will do.
    define: { 'import.meta.url': 'programUrl' },
    banner: { js: "var programUrl = require('node:url').pathToFileURL(process.execPath).href;" },
    external: ['ws', './embedded.cjs'],
  })
  return script
}

module.exports = { bundled, installed, noteInputs, packages, program }
