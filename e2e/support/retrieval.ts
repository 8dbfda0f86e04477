import { type ContentBlock, type Context, type Session, type ToolResult, textOf } from '#core'

export interface Reading {
  /** The blocks of each message by its ref: text, or media. */
  readonly originals: Map<string, (string | ContentBlock)[]>
  readonly pages: ToolResult[]
}

/** Reads all that a ref stands for as a model would: by calling the tool, and following its cursor. */
export async function readThroughTool(ctx: Context, session: Session, ref: string): Promise<Reading> {
  const reading: Reading = { originals: new Map(), pages: [] }
  let cursor: string | undefined
  do {
    const input = JSON.stringify({ ref, cursor })
    const page = await ctx.tools.run(session, {
      type: 'tool-call',
      id: 'r',
      name: 'retrieve_context',
      arguments: input,
    })
    if (page.isError) throw new Error(textOf(page))
    reading.pages.push(page)
    const blocks = page.blocks.map((block) => (block.type === 'text' ? block.text : block))
    const footer = String(blocks.pop())
    for (let continues = cursor !== undefined && !cursor.endsWith('.0'); blocks.length > 0; continues = false) {
      const label = String(blocks.shift())
      const content = label.endsWith(', empty]') ? '' : (blocks.shift() ?? '')
      const owner = label.slice(1, label.indexOf(' '))
      const known = reading.originals.get(owner) ?? []
      known.push(continues ? `${known.pop()}${content}` : content)
      reading.originals.set(owner, known)
    }
    cursor = /cursor "(.*)"/.exec(footer)?.[1]
  } while (cursor)
  return reading
}
