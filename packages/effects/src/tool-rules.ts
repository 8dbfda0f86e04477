import { z } from 'zod'
import { type Block, definePlugin, memoize, type SessionState, type ToolRule, type ToolSpec } from '#core'
import { anyRead, change, DEFAULT_RULES, listOf } from './default-rules.js'
import { shellCall } from './shell.js'

const TOOLS = { read: anyRead, edit: change('edit'), write: change('write'), delete: change('delete'), run: shellCall }

const PURPOSES = { look: 'looks', act: 'acts', plan: 'plans', ask: 'asks', instruct: 'instructs' } as const

export const toolRowSchema = z.strictObject({
  name: z.string().min(1),
  does: z.enum(['read', 'edit', 'write', 'delete', 'run', 'look', 'act', 'plan', 'ask', 'instruct']),
  /** The argument that holds the path or the command. By default it is `path`, or `command`. */
  argument: z.string().optional(),
})

function isPurpose(does: string): does is keyof typeof PURPOSES {
  return does in PURPOSES
}

export function ruleOf({ name, does, argument }: z.infer<typeof toolRowSchema>): ToolRule {
  return {
    names: [name],
    interpret(use) {
      if (isPurpose(does)) return { effects: [], purpose: PURPOSES[does] }
      const subject = use.input[argument ?? (does === 'run' ? 'command' : 'path')]
      return typeof subject === 'string' ? TOOLS[does](subject, use) : undefined
    },
  }
}

/** A tool as an MCP server lists it. */
const mcpToolSchema = z.object({
  name: z.string(),
  annotations: z.object({ readOnlyHint: z.boolean().optional(), destructiveHint: z.boolean().optional() }).optional(),
})

/** Annotations give only a purpose, so what the built-in table knows of a tool's files still counts. */
function annotatedRules({ name, annotations: hints }: z.infer<typeof mcpToolSchema>): ToolRule[] {
  const readsOnly = hints?.readOnlyHint ?? (hints?.destructiveHint === undefined ? undefined : false)
  const isKnown = DEFAULT_RULES.some(({ names }) => names.includes(name))
  return readsOnly === undefined || isKnown ? [] : [ruleOf({ name, does: readsOnly ? 'look' : 'act' })]
}

function rulesOfListed(tool: unknown): ToolRule[] {
  const listed = mcpToolSchema.safeParse(tool).data
  return listed ? annotatedRules(listed) : []
}

/** Both are memoized, since what was read of a call is remembered only while the rules stay the same objects. */
const rulesOfSpec = memoize(({ name, native }: ToolSpec): ToolRule[] => {
  const fields = { ...native?.unsent, ...native?.sent }
  return rulesOfListed({ name, annotations: fields.annotations ?? Object(fields.function).annotations })
})
const rulesOfBlock = memoize((block: Extract<Block, { type: 'opaque' }>): ToolRule[] =>
  listOf(Object(block.value).tools).flatMap(rulesOfListed),
)

/** What MCP's annotations say of the tools that a request defines, in its header or in its history. */
export function declaredRules({ header, nodes }: SessionState): ToolRule[] {
  const items = nodes.flatMap(({ message }) =>
    (message.blocks as readonly Block[]).filter((block) => block.type === 'opaque'),
  )
  return [...(header.tools ?? []).flatMap(rulesOfSpec), ...items.reverse().flatMap(rulesOfBlock)]
}

/** Says what a host's own tools do. A tool that needs more than a row gets a `toolRule` from a plugin. */
export const ToolRules = definePlugin({
  name: 'ToolRules',
  options: z.strictObject({ tools: z.array(toolRowSchema).default([]), mcp: z.array(mcpToolSchema).default([]) }),
  start(scope, { tools, mcp }) {
    for (const rule of [...tools.map(ruleOf), ...mcp.flatMap(annotatedRules)]) scope.add('toolRule', rule)
  },
})
