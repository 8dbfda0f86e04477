declare const embedded: Record<'holder' | 'thread', () => string> &
  Record<'postgres' | 'initdb' | 'shared', () => Promise<Uint8Array>>
export = embedded
