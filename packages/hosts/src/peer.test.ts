import { expect, it } from 'vitest'
import { loadPeer } from './peer.js'

const notFound = (name) => () =>
  Promise.reject(
    Object.assign(new Error(`Cannot find package '${name}' imported from x`), { code: 'ERR_MODULE_NOT_FOUND' }),
  )

it('names the package to install when an SDK is missing', async () => {
  await expect(loadPeer('openai', notFound('openai'))).rejects.toMatchObject({
    code: 'missing-package',
    message: expect.stringContaining('npm install openai'),
  })
})

it('does not blame an SDK for a package that the SDK itself lacks', async () => {
  await expect(loadPeer('openai', notFound('ws'))).rejects.toMatchObject({ code: 'ERR_MODULE_NOT_FOUND' })
})
