// Vitest's global setup: finds one Postgres server for the whole run. Tests reach it through postgres.ts.
import { randomBytes } from 'node:crypto'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import type { TestProject } from 'vitest/node'
import { Cluster, noCluster, query } from './postgres-cluster.js'

declare module 'vitest' {
  interface ProvidedContext {
    /** The names of this run's databases start with `prefix`, and its folders lie in `scratch`. */
    postgres: { url: string | undefined; prefix: string; scratch: string }
  }
}

interface Server {
  readonly url: string
  destroy(): Promise<unknown>
}

const DOCKER_SOCKETS = ['/var/run/docker.sock', join(homedir(), '.docker/run/docker.sock')]

async function given(prefix: string): Promise<Server | undefined> {
  const url = process.env.FOLDBACK_TEST_DB
  if (!url) return undefined
  const destroy = async (): Promise<void> => {
    const ours = await query(url, `select datname from pg_database where starts_with(datname, '${prefix}')`)
    for (const { datname } of ours) await query(url, `drop database ${datname} with (force)`)
  }
  return { url, destroy }
}

async function inContainer(): Promise<Server | undefined> {
  if (!process.env.DOCKER_HOST && !DOCKER_SOCKETS.some(existsSync)) return undefined
  try {
    const { PostgreSqlContainer } = await import('@testcontainers/postgresql')
    const container = await new PostgreSqlContainer('postgres:17-alpine')
      .withPassword(randomBytes(16).toString('hex'))
      .start()
    return { url: container.getConnectionUri(), destroy: () => container.stop() }
  } catch (error) {
    console.warn(`Postgres did not start in Docker: ${error}`)
    return undefined
  }
}

async function local(): Promise<Server | undefined> {
  return noCluster ? undefined : Cluster.create({ fsync: 'off', max_connections: '200' })
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const prefix = `foldback_test_${randomBytes(4).toString('hex')}_`
  const server = (await given(prefix)) ?? (await inContainer()) ?? (await local())
  if (!server)
    console.warn(`Tests use PGlite, and skip what needs a server: no FOLDBACK_TEST_DB or Docker; ${noCluster}.`)
  else if (noCluster) console.warn(`Tests that start a server of their own are skipped: ${noCluster}.`)
  const scratch = mkdtempSync(join(tmpdir(), 'foldback-test-'))
  project.provide('postgres', { url: server?.url, prefix, scratch })
  return async () => {
    await server?.destroy()
    rmSync(scratch, { recursive: true, force: true })
  }
}
