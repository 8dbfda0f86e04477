import { expect, it } from 'vitest'
import { packEvent, unpackEvent } from './packed-ledger.js'

it('names each field of a list once, and gives the ledger back as it was', () => {
  const files = [
    { path: 'a', did: 'read' },
    { path: '', did: 'edit', hiddenChange: 0 },
  ]
  const event = { data: { checkpoint: { ledger: { files, kept: [1], said: [], dropped: { rows: 2 } } } } }
  const stored = JSON.stringify(packEvent(event))
  expect(stored.match(/path/g)).toHaveLength(1)
  expect(unpackEvent(JSON.parse(stored))).toStrictEqual(event)
})
