import { deflateSync } from 'node:zlib'

/** As much of a PNG as tells its size, in base64, padded with `padding` bytes. */
export function png(width: number, height: number, padding = 0): string {
  const bytes = Buffer.alloc(33 + padding)
  bytes.write('89504e470d0a1a0a0000000d49484452', 'hex')
  bytes.writeUInt32BE(width, 16)
  bytes.writeUInt32BE(height, 20)
  return bytes.toString('base64')
}

/** As much of a PDF as lists its pages, in base64. `packed` puts them in a compressed object stream. */
export function pdf(pages: number, { packed = false } = {}): string {
  const objects = `<< /Type /Pages /Count ${pages} >>\n${'<< /Type /Page >>\n'.repeat(pages)}`
  const stream = ['<< /Type /ObjStm /Filter /FlateDecode >>\nstream\n', deflateSync(objects), '\nendstream']
  return Buffer.concat(['%PDF-1.7\n', ...(packed ? stream : [objects])].map((part) => Buffer.from(part))).toString(
    'base64',
  )
}
