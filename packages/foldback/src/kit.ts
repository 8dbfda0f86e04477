// `foldback/kit`: what our own codecs, adapters and keep rules are written with, beyond `foldback/core`.

export { type Fields, isFields, isTextBlock, originalText, parse, parseJson, unreadableNote } from '#core'
export { instructionIn, purposeOf } from '#effects'
export { fileEffects } from '#engine-basic'
export {
  asCount,
  asFields,
  asList,
  asText,
  badInput,
  byAuthor,
  type CodecDefinition,
  copy,
  cutOff,
  defineCodec,
  defined,
  hintsOf,
  itemIn,
  keeping,
  type MarkItem,
  mapObjects,
  notAReply,
  opaque,
  readItems,
  replyError,
  sentOf,
  text,
  unknownItem,
  unlessEmpty,
  withHints,
} from '#formats'
export { type HostCall, Relay, readRequest, runTool, type SessionOptions, writeResult } from '#hosts'
