export interface Size {
  readonly width: number
  readonly height: number
}

/** The tokens of a picture, by a provider's published rule. `detail` is the level that the request asks for. */
export type PictureRule = (size: Size, detail?: unknown) => number

function scaled({ width, height }: Size, factor: number): Size {
  const side = (length: number): number => Math.max(1, Math.round(length * Math.min(1, factor)))
  return { width: side(width), height: side(height) }
}

function cells({ width, height }: Size, cell: number): number {
  return Math.ceil(width / cell) * Math.ceil(height / cell)
}

interface Patches {
  readonly patch: number
  readonly maxPatches: number
  readonly maxEdge?: number
  readonly price?: number
}

/** The picture shrinks until it fits the limits, and each square patch of it is paid for. */
export function byPatches({ patch, maxPatches, maxEdge = maxPatches * patch, price = 1 }: Patches): PictureRule {
  return (size) => {
    const longEdge = Math.max(size.width, size.height)
    const at = (edge: number): number => cells(scaled(size, edge / longEdge), patch)
    let edge = Math.min(longEdge, maxEdge)
    while (at(edge) > maxPatches) edge--
    return Math.ceil(at(edge) * price)
  }
}

/** The picture shrinks to fit 2,048 pixels, and to 768 on its short side; it is then cut into tiles of 512. */
export function byTiles(base: number, perTile: number): PictureRule {
  return (size, detail) => {
    if (detail === 'low') return base
    const [short, long] = [Math.min(size.width, size.height), Math.max(size.width, size.height)]
    return base + perTile * cells(scaled(size, Math.min(2048 / long, 768 / short)), 512)
  }
}

type Detail = 'low' | 'high' | 'original'

/** A rule for each level of detail. `auto` is the one that holds if the request names none. */
export function byDetail(rules: Record<Detail, PictureRule>, auto: Detail): PictureRule {
  return (size, detail) => rules[detail === 'low' || detail === 'high' || detail === 'original' ? detail : auto](size)
}

/** Gemini before 3. */
export const byGeminiTiles: PictureRule = (size) => 258 * cells(size, 768)
