// The build puts the library into this file. One of its dependencies requires Node's own modules, which a user's bundle in ESM cannot.
import { fileTypeFromBuffer } from 'file-type/core'

/** The usual extension of a binary file that opens with these bytes. */
export async function extensionOf(head: Uint8Array): Promise<string | undefined> {
  return (await fileTypeFromBuffer(head).catch(() => undefined))?.ext
}
