/** Only the startup message of Postgres's protocol has no type byte: it begins with its length, and so with a zero. */
export const STARTUP = 0

/** Where the message at `at` ends. If that is beyond the bytes, at least so many are needed to tell. */
export function endOfMessage(bytes: Buffer, at: number): number {
  const lengthAt = bytes[at] === STARTUP ? at : at + 1
  return lengthAt + (lengthAt + 4 > bytes.length ? 4 : Math.max(4, bytes.readUInt32BE(lengthAt)))
}
