import { expect, it } from 'vitest'
import { skipIf } from '../support/postgres.js'
import { noCluster } from '../support/postgres-cluster.js'
import { storm } from './storm.js'

skipIf(noCluster)

it('loses nothing while four workers are killed, stopped and cut off, and Postgres is killed under them', async () => {
  const { problems, counts } = await storm({
    seed: 1,
    kills: 12,
    every: { stall: 5, cut: 3, serverKill: 8, fullDisk: 7 },
  })
  expect(problems).toEqual([])
  expect(counts).toMatchObject({
    'workers killed': 12,
    'workers stopped past their lease': 2,
    'acknowledgements dropped': 4,
    'times Postgres was killed': 1,
  })
})
