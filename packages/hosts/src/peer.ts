import { FoldbackError } from '#core'

/**
 * Explains that an optional peer dependency is not installed. Give it to the `catch` of the dynamic import: a
 * bundler goes on without a package only if it sees that the import's failure is handled.
 */
export function missingPeer(name: string): (error: unknown) => never {
  return (error) => {
    const { code, message } = Object(error)
    if (!/^(?:ERR_)?MODULE_NOT_FOUND$/.test(code) || !String(message).includes(`'${name}'`)) throw error
    const advice = `run npm install ${name} where Foldback is installed`
    throw new FoldbackError('missing-package', `the package "${name}" is not installed; ${advice}`, { cause: error })
  }
}
