import { type ZodType, z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { hasCode, messageOf, parse } from '../model/errors.js'
import type { Header, ToolSpec } from '../model/header.js'
import { type ToolCall, type ToolResult, textOf, toolResult } from '../model/message.js'
import { outOfScope } from '../model/names.js'
import type { Tool, ToolOutput } from '../seams/tool.js'
import type { Session } from '../session/session.js'

interface ToolSource {
  all(name: 'tool'): Tool[]
}

/** The tools that plugins offer to the model. */
export class Tools {
  readonly #lookup: ToolSource
  readonly #tenant: string | undefined

  constructor(lookup: ToolSource, tenant?: string) {
    this.#tenant = tenant
    this.#lookup = lookup
  }

  /** By name, so that the order of installing never changes a request. */
  list(): ToolSpec[] {
    const specs = this.#lookup
      .all('tool')
      .map(({ name, description, parameters }) => ({ name, description, parameters }))
    return specs.sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  has(name: string): boolean {
    return this.#find(name) !== undefined
  }

  /** Answers a call; the host appends the result. What the model got wrong is an error result that it can act on. */
  async run(session: Session, call: ToolCall, options: Abortable = {}): Promise<ToolResult> {
    if (this.#tenant !== undefined && session.tenant !== this.#tenant) throw outOfScope(this.#tenant)
    const tool = this.#find(call.name)
    if (!tool) return toolResult(call.id, `There is no tool named "${call.name}".`, { isError: true })
    const { observer } = session
    const operation = {
      name: `execute_tool ${call.name}`,
      duration: 'gen_ai.execute_tool.duration',
      dimensions: {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': call.name,
        'gen_ai.tool.type': 'function',
      },
      attributes: { 'gen_ai.tool.call.id': call.id },
    } as const
    return observer.trace(operation, async (activity) => {
      const result = await this.#answer(tool, session, call, options)
      if (result.isError) activity.fail('tool_error')
      if (observer.capturesContent)
        activity.describe(() => ({
          'gen_ai.tool.call.arguments': call.arguments,
          'gen_ai.tool.call.result': textOf(result),
        }))
      return result
    })
  }

  async #answer(tool: Tool, session: Session, call: ToolCall, options: Abortable): Promise<ToolResult> {
    try {
      const { blocks, isError } = await tool.run(call, session, options)
      return toolResult(call.id, blocks, { isError })
    } catch (error) {
      if (!hasCode(error, 'bad-input', 'not-found')) throw error
      return toolResult(call.id, error.message, { isError: true })
    }
  }

  /** The header with the tools of the installed plugins after the host's own, and none of a plugin that has gone. */
  declareIn(header: Header): Header {
    const { tools = [], pluginTools = [], ...rest } = header
    const hosts = tools.filter(({ name }) => !pluginTools.includes(name))
    const ours = this.list().filter(({ name }) => !hosts.some((tool) => tool.name === name))
    if (ours.length > 0) return { ...rest, tools: [...hosts, ...ours], pluginTools: ours.map(({ name }) => name) }
    if (pluginTools.length === 0) return header
    return hosts.length > 0 ? { ...rest, tools: hosts } : rest
  }

  #find(name: string): Tool | undefined {
    return this.#lookup.all('tool').find((tool) => tool.name === name)
  }
}

export interface ToolDefinition<Input> {
  readonly name: string
  readonly description: string
  readonly input: ZodType<Input>
  /** A `bad-input` or `not-found` error goes to the model as an error result. */
  run(input: Input, session: Session, options: Abortable): Promise<ToolOutput>
}

/** A tool whose arguments are described and checked by one schema. */
export function defineTool<Input>({ name, description, input, run }: ToolDefinition<Input>): Tool {
  const { $schema: _, ...parameters } = z.toJSONSchema(input, { io: 'input' })
  const json = z.string().transform((text, issues): unknown => {
    try {
      return JSON.parse(text.trim() || '{}')
    } catch (error) {
      issues.addIssue(`they are not JSON (${messageOf(error)})`)
      return z.NEVER
    }
  })
  const schema = json.pipe(input)
  return {
    name,
    description,
    parameters,
    run: async (call, session, options) =>
      run(parse(schema, call.arguments, 'bad-input', `Bad arguments for ${name}`), session, options),
  }
}
