import {
  asMedia,
  type Block,
  bytesOf,
  factsOf,
  type Header,
  type MediaBlock,
  memoize,
  type Node,
  runningFold,
  type SessionState,
} from '#core'
import { FEW_PICTURES, type Measure, type RequestLimits } from '#dialects'

/** One picture or file in a request. */
export interface Attachment {
  readonly node: Node
  readonly block: MediaBlock
  /** Its place among the node's blocks. */
  readonly position: number
  readonly bytes: number
  readonly pictures: 0 | 1
  readonly pages: number
  /** The longer side of a picture, or 0 if that is not known. */
  readonly edge: number
}

/** What a request holds, as far as limits other than the window go. No figure is above the provider's own. */
export interface Load {
  /** Oldest first. */
  readonly attachments: readonly Attachment[]
  readonly textBytes: number
}

const headerBytes = memoize(({ system = '', tools = [] }: Header): number =>
  [
    ...(typeof system === 'string' ? [system] : system.map(({ text }) => text)),
    ...tools.map(({ description = '', parameters = {} }) => description + JSON.stringify(parameters)),
  ].reduce((sum, text) => sum + Buffer.byteLength(text), 0),
)

const nodeLoad = memoize((node: Node): Load => {
  const attachments: Attachment[] = []
  let textBytes = 0
  const blocks: readonly Block[] = node.message.blocks
  for (const [position, block] of blocks.entries()) {
    const media = asMedia(block)
    if (!media) {
      textBytes += bytesOf(block)
      continue
    }
    const { isPicture, size, pages = media.mediaType.startsWith('application/') ? 1 : 0 } = factsOf(media)
    const edge = Math.max(size?.width ?? 0, size?.height ?? 0)
    attachments.push({ node, block: media, position, bytes: bytesOf(block), pictures: isPicture ? 1 : 0, pages, edge })
  }
  return { attachments, textBytes }
})

/** A running fold, since every step asks, and most have only added a few nodes. */
const surfaceLoad = runningFold(
  () => ({ attachments: [] as Attachment[], textBytes: 0 }),
  (load, node: Node) => {
    const { attachments, textBytes } = nodeLoad(node)
    for (const attachment of attachments) load.attachments.push(attachment)
    load.textBytes += textBytes
  },
)

export function loadOf({ header, nodes }: SessionState): Load {
  const { attachments, textBytes } = surfaceLoad(nodes)
  return { attachments: [...attachments], textBytes: textBytes + headerBytes(header) }
}

/** What each attachment counts for, under each limit. */
export const WEIGHTS: Record<Measure, (attachment: Attachment) => number> = {
  pictureBytes: ({ pictures, bytes }) => pictures * bytes,
  pictureEdge: ({ edge }) => edge,
  edgeAmongMany: ({ edge }) => edge,
  pictures: ({ pictures }) => pictures,
  pages: ({ pages }) => pages,
  picturesAndPages: ({ pictures, pages }) => pictures + pages,
  bytes: ({ bytes }) => bytes,
}

/** The limits on a sum. The others hold for each picture. */
export const TOTALS = ['pictures', 'pages', 'picturesAndPages', 'bytes'] as const

export function isTotal(measure: Measure): boolean {
  return TOTALS.some((total) => total === measure)
}

/** The figure that a provider compares with its limit on `measure`. */
export function amountOf({ attachments, textBytes }: Load, measure: Measure): number {
  const weights = attachments.map(WEIGHTS[measure])
  if (isTotal(measure)) return weights.reduce((sum, weight) => sum + weight, measure === 'bytes' ? textBytes : 0)
  if (measure === 'edgeAmongMany' && amountOf({ attachments, textBytes }, 'pictures') <= FEW_PICTURES) return 0
  return weights.reduce((most, weight) => Math.max(most, weight), 0)
}

/** The limits that a request passes. */
export function exceeded(load: Load, limits: RequestLimits): Measure[] {
  return (Object.keys(limits) as Measure[]).filter((measure) => amountOf(load, measure) > (limits[measure] ?? Infinity))
}
