import { digest } from '#core'

const TOOL_NAME = /^[\w-]{1,64}$/
/** Leaves room under the shortest limit, 40 characters, for a hash or a number. */
const ID_STEM = 30
const NAME_STEM = 55

/** The hash keeps apart two names that differ only in what was replaced. */
function respell(name: string, length: number): string {
  return `${name.slice(0, length).replace(/[^\w-]/g, '_')}_${digest(name).slice(0, 8)}`
}

export function legalName(name: string): string {
  return TOOL_NAME.test(name) ? name : respell(name, NAME_STEM)
}

export function legalId(id: string, legal: RegExp): string {
  return legal.test(id) ? id : respell(id, ID_STEM)
}

/** Hands out ids that are unique in one request. Each depends on earlier ones alone, so a longer request keeps it. */
export class UniqueIds {
  readonly #uses = new Map<string, number>()

  /** Takes an id as it is, even if it has been used. */
  keep(id: string): string {
    if (!this.#uses.has(id)) this.#uses.set(id, 1)
    return id
  }

  claim(id: string): string {
    let uses = this.#uses.get(id) ?? 0
    let unique = id
    if (uses > 0) {
      do unique = `${id.slice(0, ID_STEM)}_${++uses}`
      while (this.#uses.has(unique))
      this.#uses.set(id, uses)
    }
    this.#uses.set(unique, 1)
    return unique
  }
}
