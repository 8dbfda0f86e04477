import { z } from 'zod'
import { definePlugin, FoldbackError, type Message, type Node, offload, type Prune, parseJson, stepsOf } from '#core'
import { bareToolName } from '#effects'
import { withoutBlanks } from './retrieve-context.js'
import { pruning } from './strategies.js'
import { addTrigger } from './trigger.js'

const NAME = 'unload_skill'

const optionsSchema = z.strictObject({
  /** The tool that loads a skill, and the argument that names it. */
  loader: z.string().min(1).default('load_skill'),
  nameArgument: z.string().min(1).default('name'),
})

const inputSchema = z.preprocess(
  withoutBlanks,
  z.strictObject({
    names: z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe('One or several. Leave it out for all.'),
  }),
)

interface Skill {
  readonly name: string
  readonly origin: number
  /** The loader's result with only a placeholder left, unless there is nothing to take out. */
  readonly unloaded: Message | undefined
}

function skillsIn(nodes: readonly Node[], { loader, nameArgument }: z.output<typeof optionsSchema>): Skill[] {
  return stepsOf(nodes)
    .flatMap(({ exchanges }) => exchanges)
    .flatMap(({ call, result }) => {
      if (![call.name, bareToolName(call.name)].includes(loader)) return []
      const name: unknown = Object(parseJson(call.arguments))[nameArgument]
      if (typeof name !== 'string' || result?.message.role !== 'tool' || result.message.isError) return []
      return [{ name, origin: result.origin, unloaded: offload(result, { text: { head: 0, tail: 0 }, media: true }) }]
    })
}

/** No name means all. */
function isAskedFor({ name }: Skill, { names = [] }: z.output<typeof inputSchema>): boolean {
  return names.length === 0 || [names].flat().includes(name)
}

function listed(skills: readonly Skill[]): string {
  return [...new Set(skills.map(({ name }) => name))].join(', ') || 'none'
}

/** Offers the model `unload_skill`. Only the loader's result goes, so other calls of the same step are untouched. */
export const UnloadSkill = definePlugin({
  name: 'UnloadSkill',
  needs: ['tokenMeter'],
  options: optionsSchema,
  start(scope, options) {
    addTrigger(scope, {
      name: NAME,
      description: `Takes the instructions of skills that you no longer need out of your context. ${options.loader} loads them again. Call it alone.`,
      input: inputSchema,
      answer(input, { state }) {
        const skills = skillsIn(state.nodes, options)
        const loaded = skills.filter(({ unloaded }) => unloaded)
        const unknown = [input.names ?? []].flat().filter((name) => !skills.some((skill) => skill.name === name))
        if (unknown.length === 0) return `Unloading: ${listed(loaded.filter((skill) => isAskedFor(skill, input)))}.`
        const what = `Nothing was unloaded, because these are not loaded: ${unknown.join(', ')}`
        throw new FoldbackError('not-found', `${what}. Loaded: ${listed(loaded)}.`)
      },
      compact(session, inputs, compactOptions) {
        const prune = ({ candidates }: { candidates: readonly Node[] }): Prune[] =>
          skillsIn(candidates, options)
            .filter((skill) => inputs.some((input) => isAskedFor(skill, input)))
            .flatMap(({ origin, unloaded }) => (unloaded ? [{ origin, strategy: NAME, message: unloaded }] : []))
        return pruning({ name: NAME, prune }, scope.get('tokenMeter')).compactNow(session, compactOptions)
      },
    })
  },
})
