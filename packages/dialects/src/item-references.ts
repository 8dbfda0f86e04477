// OpenAI stores the items of a reply, so a client may send `item_reference` with an id in the place of one. The AI SDK
// does so by default. Such a reply has none of its text, and is known by the ids that the provider chose.

/** As much of a reply's block as holds an id: a call's own, its item's, or that of an item which we do not read. */
interface Block {
  readonly type: string
  readonly id?: string
  readonly native?: { readonly sent?: Record<string, unknown> | undefined } | undefined
  readonly value?: unknown
}

function itemIdOf({ native, value }: Block): unknown {
  return native?.sent?.id ?? Object(value).id
}

function isReference({ value }: Block): boolean {
  const { type, id } = Object(value)
  return id !== undefined && (type ?? 'item_reference') === 'item_reference'
}

/** The names by which references may mean a reply: by its calls, if it has any, and by its last item. */
export function referableAs(blocks: readonly Block[]): string[] {
  const last = blocks.map(itemIdOf).findLast(Boolean)
  const calls = blocks.flatMap(({ type, id }) => (type === 'tool-call' ? [id] : []))
  return last ? [...(calls.length > 0 ? [`calls:${calls}`] : []), `item:${last}`] : []
}

/** The name of the stored reply that these blocks stand for, if there is a reference among them. */
export function referredTo(blocks: readonly Block[]): string | undefined {
  return blocks.some(isReference) ? referableAs(blocks)[0] : undefined
}
