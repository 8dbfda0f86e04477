import { type Fields, type Header, type ToolSpec, textOf } from '#core'
import { readContent } from '../content.js'
import { asFields, asList } from '../json.js'
import { recordedTool } from './harness.js'
import { readPart } from './pi-messages.js'

/** One of pi's system messages: a change to the prompt and the tools. */
export interface PromptChange {
  readonly instructions: string
  /** By name. One that is not text is removed. */
  readonly sections: Fields
  readonly added: readonly ToolSpec[]
  readonly removed: readonly unknown[]
}

export function readPromptChange({ content, sections, toolsAdded, toolsRemoved }: Fields): PromptChange {
  return {
    instructions: textOf({ blocks: readContent(content, readPart) }),
    sections: asFields(sections),
    added: asList(toolsAdded)
      .map(asFields)
      .flatMap(({ name, description, parameters }) => recordedTool(name, description, parameters)),
    removed: asList(toolsRemoved).map((tool) => asFields(tool).name),
  }
}

/** The system prompt and the tools, as the changes so far leave them. */
export class Prompt {
  readonly #instructions: string[] = []
  readonly #sections = new Map<string, string>()
  readonly #tools = new Map<unknown, ToolSpec>()

  apply({ instructions, sections, added, removed }: PromptChange): Header {
    this.#instructions.push(instructions)
    for (const [name, section] of Object.entries(sections)) {
      if (typeof section === 'string') this.#sections.set(name, section)
      else this.#sections.delete(name)
    }
    for (const name of removed) this.#tools.delete(name)
    for (const tool of added) this.#tools.set(tool.name, tool)
    const system = [...this.#instructions, ...this.#sections.values()].filter(Boolean).join('\n\n')
    return {
      system: system || undefined,
      tools: added.length + removed.length > 0 ? [...this.#tools.values()] : undefined,
    }
  }
}
