import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import { withPort } from './postgres-cluster.js'

/** A network between clients and a test's database, on loopback, that fails when told to. */
export class FaultyNetwork {
  /** How many answers were dropped. */
  answersLost = 0
  /** How often a client has begun to speak after the server. */
  roundTrips = 0
  /** While this is set, new connections are closed at once. */
  down = false
  readonly #target: string
  readonly #server: Server = createServer({ noDelay: true }, (client) => this.#join(client))
  readonly #sockets = new Set<Socket>()
  #losses = 0

  private constructor(target: string) {
    this.#target = target
  }

  static async before(target: string): Promise<FaultyNetwork> {
    const network = new FaultyNetwork(target)
    await once(network.#server.listen(0, '127.0.0.1'), 'listening')
    return network
  }

  get url(): string {
    const url = new URL(withPort(this.#target, (this.#server.address() as AddressInfo).port))
    return Object.assign(url, { hostname: '127.0.0.1' }).href
  }

  cut(): void {
    for (const socket of this.#sockets) socket.destroy()
  }

  /** The connections that are open now carry nothing more, and do not close. */
  silence(): void {
    for (const socket of this.#sockets) socket.removeAllListeners('data').resume()
  }

  /** The next INSERT or DELETE of any rows commits, and its connection is cut before the client hears of it. */
  loseAnAcknowledgement(): void {
    this.#losses++
  }

  async close(): Promise<void> {
    this.cut()
    await once(this.#server.close(), 'close')
  }

  #join(client: Socket): void {
    if (this.down) return void client.destroy()
    const { hostname, port } = new URL(this.#target)
    const server = connect({ host: hostname, port: Number(port || 5432), noDelay: true })
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ] as const) {
      this.#sockets.add(socket)
      socket.on('error', () => undefined)
      socket.on('close', () => this.#sockets.delete(socket) && other.destroySoon())
    }
    let isClientsTurn = true
    client.on('data', (bytes) => {
      if (isClientsTurn) this.roundTrips++
      isClientsTurn = false
      server.write(bytes)
    })
    server.on('data', (bytes) => {
      isClientsTurn = true
      if (this.#losses === 0 || !/(INSERT 0|DELETE) [1-9]/.test(bytes.toString('latin1')))
        return void client.write(bytes)
      this.#losses--
      this.answersLost++
      client.destroy()
    })
  }
}
