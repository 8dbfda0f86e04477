// Writes packages/tokens/src/catalogue.ts from the catalogue of models that @earendil-works/pi-ai ships as JSON.
// Usage: npx tsx scripts/catalogue.ts [VERSION]. The package is unpacked in a temporary folder, and none of it is run.
import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { z } from 'zod'
import { plainName } from '../packages/tokens/src/model-names.js'

const SOURCE = '@earendil-works/pi-ai'
const TARGET = new URL('../packages/tokens/src/catalogue.ts', import.meta.url)

/** The catalogue's files, and the models to take from each. The first that lists a model counts, so makers come first. */
const LISTS: readonly (readonly [file: string, ids: RegExp])[] = [
  ['anthropic', /^claude/],
  // Under `openai`, many windows are cut to 272,000, where a higher price begins. Azure's are the models' own.
  ['azure', /^gpt-/],
  ['openai', /^(gpt-|o\d|chat-latest)/],
  ['google', /^gem/],
  ['xai', /^grok/],
  ['deepseek', /^deepseek/],
  ['moonshotai', /^kimi/],
  ['zai', /^glm/],
  ['mistral', /^\w+(str|xtr)al-/],
  ['minimax', /^minimax/i],
  ['qwen-token-plan', /^qwen/],
  ['xiaomi', /^mimo/],
  ['meta', /^muse/],
  // Not its Claude models, which have the window of a beta, nor `deepseek-chat`, which is smaller at its maker.
  ['openrouter', /^(x-ai|deepseek|moonshotai|z-ai|mistralai|qwen)\/(?!deepseek-chat$)[^:]+$/],
]

const entrySchema = z.object({
  id: z.string(),
  type: z.literal('chat'),
  contextWindow: z.int().positive(),
  maxTokens: z.int().positive(),
})
type Entry = z.infer<typeof entrySchema>

/** The catalogue gives input and output together. From GPT-5, OpenAI limits input to that total less the longest reply. */
function windowOf({ id, contextWindow, maxTokens }: Entry): number {
  return /^(gpt-|chat-latest)/.test(id) && maxTokens >= 128_000 && contextWindow >= 400_000
    ? contextWindow - maxTokens
    : contextWindow
}

function write(folder: string): void {
  const read = (path: string) => JSON.parse(readFileSync(join(folder, 'package', path), 'utf8'))
  const models = new Map<string, string>()
  for (const [file, ids] of LISTS) {
    const byApi: Record<string, object> = read(`dist/providers/data/${file}.json`)
    const entries = Object.values(byApi)
      .flatMap(Object.values)
      .flatMap((entry) => entrySchema.safeParse(entry).data ?? [])
      .filter(({ id }) => ids.test(id))
    if (entries.length === 0) throw new Error(`${file}.json lists none of the models that are expected of it`)
    for (const entry of entries) {
      const name = plainName(entry.id)
      if (!models.has(name)) models.set(name, `  ['${name}', [${windowOf(entry)}, ${entry.maxTokens}]],`)
    }
  }
  const { version, license } = read('package.json')
  const date = read('dist/providers/data/.manifest.json').generatedAt.slice(0, 10)
  const lines = [
    `// Written by scripts/catalogue.ts; do not edit. The figures are from the catalogue of ${date} in`,
    `// ${SOURCE} ${version} (${license}, https://github.com/earendil-works/pi).`,
    '',
    '/** By plain name. Where a provider limits input apart from output, the window is the limit on input. */',
    'export const CATALOGUE = new Map<string, readonly [window: number, maxOutputTokens: number]>([',
    ...[...models.values()].sort(),
    '])',
  ]
  writeFileSync(TARGET, `${lines.join('\n')}\n`)
  console.log(`${models.size} models, as of ${date}`)
}

const folder = mkdtempSync(join(tmpdir(), 'catalogue-'))
try {
  const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: folder, encoding: 'utf8' })
  // Asked for `latest`, npm picks the newest version that runs on this Node, which may be far older.
  const version = process.argv[2] ?? run('npm', 'view', SOURCE, 'dist-tags.latest').trim()
  run('tar', 'xzf', run('npm', 'pack', '--silent', '--ignore-scripts', `${SOURCE}@${version}`).trim())
  write(folder)
} finally {
  rmSync(folder, { recursive: true })
}
