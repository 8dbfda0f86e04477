import { appendFileSync, readFileSync, writeFileSync } from 'node:fs'
import { type Route, routeTo, routeToMaker } from '#gateway'
import { isPlain, pathOf } from './bases.js'

/** The upstreams of one run. A request chooses among them, and can name no other. */
export class Routes {
  readonly #upstream: string | undefined

  /** `file` lists the base URLs. `upstream` takes the place of them all. */
  constructor(
    readonly file: string,
    upstream: string | undefined,
  ) {
    this.#upstream = upstream
    writeFileSync(file, '')
  }

  /** The base URL that leads to `base` through the gateway at `url`; or `base` itself, if none can. */
  through(url: string, base: string): string {
    if (!isPlain(base)) return base
    appendFileSync(this.file, `${base}\n`)
    return url + pathOf(base)
  }

  readonly route: Route = (path, request) => {
    const upstream = this.#upstream
    if (!path.startsWith('/to/')) return (upstream === undefined ? routeToMaker : routeTo(upstream))(path, request)
    const [base] = readFileSync(this.file, 'utf8')
      .split('\n')
      .filter((base) => isPlain(base) && `${path}/`.startsWith(`${pathOf(base)}/`))
      .sort((a, b) => b.length - a.length)
    if (base === undefined) return undefined
    const version = pathOf(base).endsWith('/v1') ? '/v1' : ''
    return routeTo(upstream === undefined ? base : upstream + version)(path.slice(pathOf(base).length), request)
  }
}
