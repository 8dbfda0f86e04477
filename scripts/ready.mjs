// Makes a fresh clone ready to run: installs what the lock file names, if it is not there yet, and builds.
import { execSync } from 'node:child_process'
import { statSync } from 'node:fs'

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
const installed = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')

// Installing builds too, through `prepare`. Output goes to stderr, so that stdout holds only the result.
execSync(installed ? 'npm run --silent build' : 'npm ci --include=dev', { stdio: ['ignore', 2, 2] })
