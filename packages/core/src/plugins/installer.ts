import { Queue, runAll } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Installation } from './installation.js'
import type { Registry } from './registry.js'

/** Starts and stops the plugins of a context and of its children, in the order that their needs dictate. */
export class Installer {
  /** One change at a time, so that no plugin starts while one that it needs is stopping. */
  readonly #changes = new Queue()
  /** Running plugins are in the order in which they started, so each stands after those that it needs. */
  #installed: Installation[] = []

  /** Adds the installation that `make` returns, and starts all that can now start. If one fails, it is removed again. */
  install(make: () => Installation): Promise<Installation> {
    return this.#changes.run(async () => {
      const installation = make()
      this.#checkFits(installation)
      this.#installed.push(installation)
      try {
        await this.#startReady()
      } catch (error) {
        await this.#remove([installation]).catch(() => undefined)
        throw error
      }
      return installation
    })
  }

  /** Removes the installations that `choose` picks. Those that need them stop, and wait for another provider. */
  remove(
    choose: (installed: readonly Installation[]) => Promise<readonly Installation[]> | readonly Installation[],
  ): Promise<void> {
    return this.#changes.run(async () => {
      await this.#remove(await choose(this.#installed))
      // A plugin of a child may now use the service of its parent.
      await this.#startReady()
    })
  }

  /** A plugin of this context, or of one above it, that has not started. */
  waitingIn(registry: Registry): Installation | undefined {
    return this.#installed.find((other) => !other.running && registry.isWithin(other.registry))
  }

  async #startReady(): Promise<void> {
    for (;;) {
      const next = this.#installed.find(({ running, missing }) => !running && missing.length === 0)
      if (!next) return
      const others = this.#installed.filter((other) => other !== next)
      try {
        await next.start()
        this.#installed = [...others, next]
      } catch (error) {
        this.#installed = others
        throw error
      }
    }
  }

  async #remove(going: readonly Installation[]): Promise<void> {
    const stopping = this.#withDependents(going.filter((one) => this.#installed.includes(one)))
    const stops = this.#installed.filter((other) => stopping.has(other)).map((other) => () => other.stop())
    this.#installed = this.#installed.filter((other) => !going.includes(other))
    await runAll(stops.reverse())
  }

  /** These installations, and all that need one of them, directly or not. */
  #withDependents(installations: readonly Installation[]): Set<Installation> {
    const found = new Set(installations)
    for (const { provides, registry } of found) {
      for (const other of this.#installed) {
        if (other.registry.isWithin(registry) && other.needs.some((name) => provides.includes(name))) found.add(other)
      }
    }
    return found
  }

  #checkFits(installation: Installation): void {
    const { plugin, needs, provides, registry } = installation
    const isBeside = (other: Installation): boolean => other.registry === registry
    for (const other of this.#installed.filter(isBeside)) {
      const shared = other.provides.find((name) => provides.includes(name))
      if (shared) {
        const both = `${other.plugin.name} and ${plugin.name} both provide "${shared}"`
        throw new FoldbackError('plugin-conflict', `plugins ${both}; install only one`)
      }
    }
    for (const other of [...this.#withDependents([installation])].filter(isBeside)) {
      const needed = other.provides.find((name) => needs.includes(name))
      if (needed) {
        const cycle = `${plugin.name} needs "${needed}" from ${other.plugin.name}, which cannot start without it`
        throw new FoldbackError('plugin-conflict', `plugins form a cycle: ${cycle}`)
      }
    }
  }
}
