import { digest } from '../base/json.js'
import type { Block, Message, Offloaded, TextBlock, ToolCall } from '../model/message.js'
import type { Node } from '../model/pairing.js'

/** A block that stands for more than it holds: shortened text, or a call with shortened arguments. */
export type Placeholder = (TextBlock | ToolCall) & { metadata: { offloaded: Offloaded } }

/** The one way to recognise a placeholder. Its text proves nothing: a user or a tool can write the same. */
export function isOffloaded(block: Block): block is Placeholder {
  return (block.type === 'text' || block.type === 'tool-call') && block.metadata?.offloaded !== undefined
}

export function placeholderRef({ blocks }: { blocks: readonly Block[] }): string | undefined {
  return blocks.filter(isOffloaded).find(({ metadata }) => metadata.offloaded.ref)?.metadata.offloaded.ref
}

const hashes = new WeakMap<object, string>()

/** A bracket's owner is left out of the hash, so that every worker gives the same refs. */
export function hashOfRef(data: object): string {
  if ('originalHash' in data && typeof data.originalHash === 'string') return data.originalHash
  const hash = hashes.get(data) ?? digest({ ...data, owner: undefined }).slice(0, 5)
  hashes.set(data, hash)
  return hash
}

/** The ref of the event at `seq`. It holds a hash of the event's data, so that a ref from another log resolves to nothing. */
export function refTo(seq: number, data: object): string {
  return `${seq}-${hashOfRef(data)}`
}

/** The seq that a ref names, or undefined if the text is no ref. */
export function seqOfRef(ref: string): number | undefined {
  const seq = /^(\d{1,15})-[0-9a-f]{5}$/.exec(ref)?.[1]
  return seq === undefined ? undefined : Number(seq)
}

const logged = new WeakMap<Message, Message>()

/** Records that `view` is `message` as the model now sees it, so that its ref still names what the log holds. */
export function viewOf<M extends Message>(message: M, view: M): M {
  logged.set(view, logged.get(message) ?? message)
  return view
}

/** The ref by which a node's original is retrieved. */
export function refOf({ seq, origin, message }: Node): string {
  const original = logged.get(message) ?? message
  // A message may have arrived with placeholders from another log, whose refs are not its own.
  const blocks: readonly Block[] = seq === origin ? [] : message.blocks
  const refs = blocks.filter(isOffloaded).map(({ metadata }) => metadata.offloaded.ref)
  return refs.find((ref) => ref && seqOfRef(ref) === origin) ?? refTo(origin, original)
}
