import { FoldbackError } from '#core'

/** Loads an optional peer dependency. `load` is its dynamic import, written out so that bundlers and types see it. */
export async function loadPeer<Module>(name: string, load: () => Promise<Module>): Promise<Module> {
  try {
    return await load()
  } catch (error) {
    const { code, message } = Object(error)
    if (code !== 'ERR_MODULE_NOT_FOUND' || !String(message).includes(`'${name}'`)) throw error
    const advice = `run npm install ${name} where Foldback is installed`
    throw new FoldbackError('missing-package', `the package "${name}" is not installed; ${advice}`, { cause: error })
  }
}
