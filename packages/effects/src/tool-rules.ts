import { z } from 'zod'
import { definePlugin, type ToolRule } from '#core'
import { anyRead, change } from './default-rules.js'
import { shellCall } from './shell.js'

const TOOLS = { read: anyRead, edit: change('edit'), write: change('write'), delete: change('delete'), run: shellCall }

export const toolRowSchema = z.strictObject({
  name: z.string().min(1),
  does: z.enum(['read', 'edit', 'write', 'delete', 'run']),
  /** The argument that holds the path or the command. By default it is `path`, or `command`. */
  argument: z.string().optional(),
})

export function ruleOf({ name, does, argument }: z.infer<typeof toolRowSchema>): ToolRule {
  return {
    names: [name],
    interpret(use) {
      const subject = use.input[argument ?? (does === 'run' ? 'command' : 'path')]
      return typeof subject === 'string' ? TOOLS[does](subject, use) : undefined
    },
  }
}

/** Says what a host's own tools do to files. A tool that needs more than a row gets a `toolRule` from a plugin. */
export const ToolRules = definePlugin({
  name: 'ToolRules',
  options: z.strictObject({ tools: z.array(toolRowSchema) }),
  start(scope, { tools }) {
    for (const row of tools) scope.add('toolRule', ruleOf(row))
  },
})
