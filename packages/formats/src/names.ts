import { digest } from '#core'

/** Leaves room under the shortest limit, 40 characters, for a hash or a number. */
const ID_STEM = 30
const NAME_STEM = 55
/** The length of an id for a provider that takes no other. */
const SHORT_ID = 9

/** The hash keeps apart two names that differ only in what was replaced. */
function respell(name: string, length: number): string {
  return `${name.slice(0, length).replace(/[^\w-]/g, '_')}_${digest(name).slice(0, 8)}`
}

export function legalName(name: string, legal: RegExp): string {
  return legal.test(name) ? name : respell(name, NAME_STEM)
}

export function legalId(id: string, legal: RegExp): string {
  if (legal.test(id)) return id
  const respelled = respell(id, ID_STEM)
  return legal.test(respelled) ? respelled : digest(id).slice(0, SHORT_ID)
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
