// Postgres servers and poolers of a test's own, from local binaries. They listen on loopback only.
import { type ChildProcess, execFile, execFileSync, spawn, spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import postgres, { type Row } from 'postgres'

const DEBIAN = '/usr/lib/postgresql'
const START_MS = 60_000

function output(command: string, ...args: string[]): string {
  return spawnSync(command, args, { encoding: 'utf8' }).stdout?.trim() ?? ''
}

function folderOf(program: string, ...elsewhere: string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...elsewhere]
  const found = folders.find((folder) => folder && existsSync(join(folder, program)))
  // Its siblings lie where it really is, not beside a link to it.
  return found && dirname(realpathSync(join(found, program)))
}

const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : []
const binaries =
  folderOf('initdb', ...versions.map((version) => join(DEBIAN, version, 'bin'))) ??
  folderOf('initdb', output('pg_config', '--bindir'))
const pgbouncer = folderOf('pgbouncer', '/usr/sbin')

/** Postgres refuses to run as root. */
const owner =
  process.getuid?.() === 0
    ? { uid: Number(output('id', '-u', 'postgres')), gid: Number(output('id', '-g', 'postgres')) }
    : undefined

/** Why a cluster cannot be started here, if it cannot. */
export const noCluster = !binaries
  ? 'there are no local Postgres binaries'
  : owner?.uid === 0
    ? 'as root, Postgres needs a user "postgres", and there is none'
    : undefined
export const noPooler = noCluster ?? (pgbouncer ? undefined : 'pgbouncer is not installed')

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

export function withPort(url: string, port: number): string {
  return Object.assign(new URL(url), { port }).href
}

/** Runs statements on a connection of their own. */
export async function query(url: string, text: string): Promise<Row[]> {
  const sql = postgres(url, { max: 1, ssl: 'prefer', prepare: false, connect_timeout: 5, onnotice: () => undefined })
  try {
    return [...(await sql.unsafe(text))]
  } finally {
    await sql.end({ timeout: 0 })
  }
}

function ownFolder(within = tmpdir()): string {
  const folder = mkdtempSync(join(within, 'foldback-postgres-'))
  if (owner) chownSync(folder, owner.uid, owner.gid)
  return folder
}

function isRunning(child: ChildProcess | undefined): child is ChildProcess {
  return child?.exitCode === null && child.signalCode === null
}

async function end(child: ChildProcess | undefined, signal: NodeJS.Signals): Promise<void> {
  if (isRunning(child) && child.kill(signal)) await once(child, 'exit')
}

/** Starts a server and waits until it answers. After a kill, it may take several starts to outlast the old one. */
async function serve(url: string, program: string, args: string[]): Promise<ChildProcess> {
  let child: ChildProcess | undefined
  let said = ''
  for (const deadline = Date.now() + START_MS; Date.now() < deadline; await sleep(25)) {
    if (!isRunning(child)) {
      child = spawn(program, args, { ...owner, cwd: tmpdir(), stdio: ['ignore', 'ignore', 'pipe'] })
      child.stderr?.on('data', (text) => {
        said = `${said}${text}`.slice(-2000)
      })
    }
    if (await query(url, 'select').catch(() => false)) return child
  }
  await end(child, 'SIGKILL')
  throw new Error(`${program} did not start: ${said}`)
}

function run(program: string, ...args: string[]): Promise<unknown> {
  return promisify(execFile)(join(binaries ?? '', program), args, { ...owner, cwd: tmpdir() })
}

export class Cluster {
  readonly #folder: string
  readonly #data: string
  readonly #settings: Record<string, string>
  #server: ChildProcess | undefined

  private constructor(
    readonly url: string,
    settings: Record<string, string>,
    within?: string,
  ) {
    this.#folder = ownFolder(within)
    this.#data = join(this.#folder, 'data')
    this.#settings = {
      listen_addresses: '127.0.0.1',
      port: new URL(url).port,
      unix_socket_directories: '',
      ...settings,
    }
  }

  static async create(settings: Record<string, string> = {}, within?: string): Promise<Cluster> {
    const password = randomUUID()
    const cluster = new Cluster(
      `postgres://postgres:${password}@127.0.0.1:${await freePort()}/postgres`,
      settings,
      within,
    )
    const passwordFile = join(cluster.#folder, 'password')
    writeFileSync(passwordFile, password)
    const access = ['-U', 'postgres', '-A', 'scram-sha-256', '--pwfile', passwordFile]
    await run('initdb', '-D', cluster.#data, '--no-sync', '-E', 'UTF8', '--locale=C', ...access)
    await cluster.start()
    return cluster
  }

  /** From here on it takes only TLS, as RDS does. Returns the path of its own certificate, which is for 127.0.0.1. */
  async requireTls(): Promise<string> {
    const [key, certificate] = [join(this.#data, 'server.key'), join(this.#data, 'server.crt')]
    const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1']
    const kind = ['-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256']
    execFileSync('openssl', ['req', ...kind, ...subject, '-keyout', key, '-out', certificate], {
      ...owner,
      stdio: 'ignore',
    })
    writeFileSync(join(this.#data, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 scram-sha-256\n')
    await this.stop()
    this.#settings.ssl = 'on'
    await this.start()
    return certificate
  }

  /** Returns once no commit is acknowledged here before the standby has it. */
  async synchronousStandby(): Promise<Cluster> {
    const standby = new Cluster(withPort(this.url, await freePort()), {})
    await run('pg_basebackup', '-d', this.url, '-D', standby.#data, '-R', '--no-sync', '--checkpoint=fast')
    await standby.start()
    await query(this.url, `alter system set synchronous_standby_names = '*'`)
    await query(this.url, 'select pg_reload_conf()')
    while ((await query(this.url, `select from pg_stat_replication where sync_state = 'sync'`)).length === 0) {
      await sleep(25)
    }
    return standby
  }

  async start(): Promise<void> {
    const settings = Object.entries(this.#settings).flatMap(([name, value]) => ['-c', `${name}=${value}`])
    this.#server = await serve(this.url, join(binaries ?? '', 'postgres'), ['-D', this.#data, ...settings])
  }

  get isRunning(): boolean {
    return isRunning(this.#server)
  }

  /** An orderly shutdown, which cuts its clients off. */
  stop(): Promise<void> {
    return end(this.#server, 'SIGINT')
  }

  /** SIGKILL, for the server and all of its backends. */
  async kill(): Promise<void> {
    const server = this.#server
    if (!isRunning(server)) return
    // While it is stopped it starts no backend and reaps none, so each of these pids stays its child's.
    server.kill('SIGSTOP')
    const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' }).trim().split('\n')
    for (const [pid, parent] of table.map((line) => line.trim().split(/\s+/).map(Number))) {
      if (pid && parent === server.pid) process.kill(pid, 'SIGKILL')
    }
    await end(server, 'SIGKILL')
  }

  /** What `pg_dump` prints of a schema. */
  async dump(schema: string, ...flags: string[]): Promise<string> {
    const args = ['--schema', schema, '--dbname', this.url, ...flags]
    return (await promisify(execFile)(join(binaries ?? '', 'pg_dump'), args, { maxBuffer: 2 ** 30 })).stdout
  }

  async destroy(): Promise<void> {
    await end(this.#server, 'SIGQUIT')
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 })
  }
}

/** PgBouncer in transaction mode, with fewer server connections than its clients will have. */
export async function startPooler(target: string): Promise<{ url: string; destroy(): Promise<void> }> {
  const { hostname, port, username, password } = new URL(target)
  const folder = ownFolder()
  const url = withPort(target, await freePort())
  writeFileSync(join(folder, 'users'), `"${username}" "${password}"\n`)
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    `[databases]
* = host=${hostname} port=${port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${new URL(url).port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = ${join(folder, 'users')}
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_tls_sslmode = prefer
server_login_retry = 0.2
`,
  )
  const pooler = await serve(url, join(pgbouncer ?? '', 'pgbouncer'), [join(folder, 'pgbouncer.ini')])
  return { url, destroy: () => end(pooler, 'SIGKILL').then(() => rmSync(folder, { recursive: true })) }
}
