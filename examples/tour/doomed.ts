// A worker that dies at the worst moment: it holds the session's lock, and its summary is written but not yet in use.
import { openaiChat } from 'foldback'
import { compactor, openSample } from './workers.js'

const [folder, id] = process.argv.slice(2) as [string, string]
const session = await openSample(await compactor(folder), id)

// SIGKILL cannot be caught, so nothing cleans up. The embedded database dies with the process.
session.events$.subscribe(({ type }) => {
  if (type === 'compaction/summary') process.kill(process.pid, 'SIGKILL')
})
await session.prepare(openaiChat)
