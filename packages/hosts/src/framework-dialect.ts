import type { defineCodec } from '#formats'

/** What a framework's format takes. Each provider's own package does the rest, so that is almost anything. */
export const FRAMEWORK_DIALECT = {
  callId: /./,
  opensWithUser: true,
  mediaInResults: true,
  flagsErrors: true,
  takesAnyMedia: true,
  takesReasoning: ({ native }) => native !== undefined,
  takesOpaque: () => true,
  takesMedia: () => true,
  mend: (message) => message,
  finish: (body) => body,
} satisfies Partial<Parameters<typeof defineCodec>[0]>
