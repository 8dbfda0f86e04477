declare const embedded: { version(): string; page(): [script: string, style: string] }
export = embedded
