import { expect, it } from 'vitest'
import { missingPeer } from './peer.js'

const notFound = (name) =>
  Promise.reject(
    Object.assign(new Error(`Cannot find package '${name}' imported from x`), { code: 'ERR_MODULE_NOT_FOUND' }),
  )

it('names the package to install when an SDK is missing', async () => {
  await expect(notFound('openai').catch(missingPeer('openai'))).rejects.toMatchObject({
    code: 'missing-package',
    message: expect.stringContaining('npm install openai'),
  })
})

it('does not blame an SDK for a package that the SDK itself lacks', async () => {
  await expect(notFound('ws').catch(missingPeer('openai'))).rejects.toMatchObject({ code: 'ERR_MODULE_NOT_FOUND' })
})
