declare const embedded: { matcher(): string }
export = embedded
