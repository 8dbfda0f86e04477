// Fills the small disk that it is given under an embedded database, frees it again, and prints what happened at each stage.

import { randomBytes } from 'node:crypto'
import { rmSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createFoldback, textOf, userMessage } from 'foldback'

const [disk, shared, spare] = process.argv.slice(2)
const ballast = join(disk, 'ballast')
const open = () => createFoldback({ db: { folder: join(disk, 'db'), shared: shared === 'shared' } })
const failureOf = (work) =>
  work.then(
    () => 'none',
    ({ code, message }) => `${code}: ${message}`,
  )

function fill(spareBytes) {
  const { bavail, bsize } = statfsSync(disk)
  writeFileSync(ballast, Buffer.alloc(Math.max(0, bavail * bsize - spareBytes)), { flag: 'a' })
}

const first = await open()
const session = await first.sessions.open('a')
const acknowledged = []
async function appendForGood() {
  for (;;) {
    const text = randomBytes(300_000).toString('base64')
    await session.append(userMessage(text))
    acknowledged.push(text)
  }
}
fill(Number(spare))
const append = await failureOf(appendForGood())
fill(0)
const again = await failureOf(appendForGood())
await first.dispose()

fill(0)
const second = await open()
const start = await failureOf(
  second.sessions.open('b').then((other) => other.append(userMessage(randomBytes(3e6).toString('hex')))),
)
rmSync(ballast)
const reopened = await second.sessions.get('a')
await reopened.append(userMessage('There is room.'))
const stored = (await reopened.originals()).map(textOf)
await second.dispose()
const lost = acknowledged.filter((text, index) => stored[index] !== text).length
console.log(JSON.stringify({ append, again, start, acknowledged: acknowledged.length, lost, last: stored.at(-1) }))
