// A ledger is stored in its checkpoint. Those of earlier releases are still read, so a new field is always optional.
import { z } from 'zod'
import { memoize, type Node } from '#core'

const fileSchema = z.object({
  path: z.string(),
  /** The last change, or else `read`. */
  did: z.enum(['read', 'edit', 'write', 'delete']),
  ref: z.string(),
  /** The origin of the newest step that changed the file and has left the surface. */
  hiddenChange: z.number().optional(),
})

const actionSchema = z.object({
  what: z.string(),
  status: z.enum(['ok', 'failed', 'unknown']),
  ref: z.string(),
  error: z.string().optional(),
  /** The tool's name, unless it is known to have run a command. Of such a tool, `ok` says only that it answered. */
  tool: z.string().optional(),
  /** The result: whole, or its start and its end. */
  answer: z.string().optional(),
  /** The call may have changed the world. */
  receipt: z.boolean().optional(),
  /** How often it was made with this answer, if more than once. */
  times: z.number().optional(),
  /** The handle of its work, while that still runs. */
  running: z.string().optional(),
  /** It is no call, but the answer of a sub-agent that no running call stands for. */
  fromAgent: z.boolean().optional(),
})

const quoteSchema = z.object({ start: z.string(), ref: z.string() })

/** A message of the user's. `reply` is missing until a reply has ended the turn, and empty if a later message has it. */
const turnSchema = z.object({ origin: z.number(), start: z.string(), reply: z.string().optional(), ref: z.string() })

const factSchema = z.object({
  name: z.string(),
  /** The name in its surroundings, and where they stood. */
  line: z.string(),
  source: z.string(),
  /** In how many steps a call used it, a message spoke of it, and a result showed it. */
  used: z.number(),
  said: z.number(),
  shown: z.number(),
  /** The origin of the newest step that holds it, and of the newest whose call used it. */
  seenAt: z.number(),
  usedAt: z.number(),
  /** The fewest names that a text which holds it has. */
  among: z.number(),
  /** If the line may tell of an error in a command's output, the key of that command. */
  errorOf: z.string().optional(),
})

/** Every list is oldest first, but for the facts. */
const ledgerSchema = z.object({
  /** The origins of steps that are recorded here and still on the surface, so that the next ledger skips them. */
  kept: z.array(z.number()),
  files: z.array(fileSchema),
  /** Commands and other calls that touched no file: each receipt, and of the others the last outcome. */
  actions: z.array(actionSchema),
  /** The user's messages that have left the surface. */
  said: z.array(quoteSchema),
  /** Files whose last view this checkpoint removed. */
  removed: z.array(z.string()),
  /** Files that the checkpoint before removed, and that the agent then read again. */
  reread: z.array(z.string()),
  /** Files that a kept step shows as they were before a change whose step has left the surface. */
  outdated: z.array(z.object({ path: z.string(), ref: z.string() })),
  /** Standing instructions that have left the surface for lack of room. */
  instructions: z.array(quoteSchema.extend({ topic: z.string() })).optional(),
  turns: z.array(turnSchema).optional(),
  /** The open tasks of a list that is kept task by task. */
  tasks: z
    .array(z.object({ id: z.string(), title: z.string(), detail: z.string().optional(), status: z.string() }))
    .optional(),
  /** The names that are most likely to be used again. */
  facts: z.array(factSchema).optional(),
  /** How many of the oldest entries of each list have been dropped, so that its total stays true. */
  dropped: z.record(z.string(), z.number()).optional(),
})

/** What the log says was done. Code makes it, not a model, and each checkpoint carries it on. */
export type Ledger = z.infer<typeof ledgerSchema>
export type FileEntry = z.infer<typeof fileSchema>
export type Action = z.infer<typeof actionSchema>
export type Turn = z.infer<typeof turnSchema>
export type Fact = z.infer<typeof factSchema>

const EMPTY: Ledger = { kept: [], files: [], actions: [], said: [], removed: [], reread: [], outdated: [] }

function merged(earlier: Ledger, ledger: Ledger): Ledger {
  const both = <Entry>(listOf: (of: Ledger) => readonly Entry[] | undefined): Entry[] =>
    [earlier, ledger].flatMap((of) => listOf(of) ?? [])
  const known = new Set(earlier.files.map(({ path }) => path))
  const dropped = { ...earlier.dropped }
  for (const [list, count] of Object.entries(ledger.dropped ?? {})) dropped[list] = (dropped[list] ?? 0) + count
  return {
    ...ledger,
    kept: both(({ kept }) => kept),
    files: [...earlier.files, ...ledger.files.filter(({ path, did }) => did !== 'read' || !known.has(path))],
    actions: both(({ actions }) => actions),
    said: both(({ said }) => said),
    instructions: both(({ instructions }) => instructions),
    turns: both(({ turns }) => turns),
    tasks: both(({ tasks }) => tasks),
    facts: both(({ facts }) => facts),
    dropped,
  }
}

const parsed = memoize((stored: object): Ledger[] => [ledgerSchema.safeParse(stored).data ?? []].flat())

/** The ledger of the checkpoints among these nodes. Compacting regions leaves several, which then become one. */
export function priorLedger(nodes: readonly Node[]): Ledger {
  return nodes
    .flatMap(({ message }) => (message.role === 'user' && message.checkpoint?.ledger) || [])
    .flatMap((stored) => parsed(Object(stored)))
    .reduce(merged, EMPTY)
}
