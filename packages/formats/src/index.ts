// All that the other packages may use, as `#formats`. What users may use is in public.ts.

export { byAuthor } from './authors.js'
export { markBreakpoint } from './cache-marks.js'
export { defineCodec } from './codec.js'
export { badInput, cutOff, mapObjects, notAReply, quoted, readItems, replyError, text } from './content.js'
export type { CodecDefinition } from './definition.js'
export { openingOf } from './files/records.js'
export { unpack } from './files/unpack.js'
export type { MarkItem } from './host-items.js'
export { asCount, asFields, asList, asText, copy, defined, unlessEmpty } from './json.js'
export { hintsOf, itemIn, keeping, opaque, sentOf, unknownItem, withHints } from './native.js'
export * from './public.js'
export { settingsOf } from './settings.js'
