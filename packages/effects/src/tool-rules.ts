import { z } from 'zod'
import { definePlugin, type ToolRule } from '#core'
import { anyRead, change, DEFAULT_RULES } from './default-rules.js'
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

/** Says what a host's own tools do. A tool that needs more than a row gets a `toolRule` from a plugin. */
export const ToolRules = definePlugin({
  name: 'ToolRules',
  options: z.strictObject({ tools: z.array(toolRowSchema).default([]), mcp: z.array(mcpToolSchema).default([]) }),
  start(scope, { tools, mcp }) {
    for (const rule of [...tools.map(ruleOf), ...mcp.flatMap(annotatedRules)]) scope.add('toolRule', rule)
  },
})
