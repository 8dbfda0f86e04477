import { CATALOGUE } from './catalogue.js'
import { spellingsOf } from './model-names.js'

export interface Window {
  /** Where a provider limits input apart from output, this is the limit on input. */
  readonly window: number
  readonly maxOutputTokens?: number | undefined
  /** Set if the model is not known, and the window is one that is safe for its family. */
  readonly assumed?: true | undefined
}

type Row = readonly [name: RegExp, window: number, maxOutputTokens?: number]

/** Older models, which the catalogue no longer lists. In both tables, the first match counts. */
const RETIRED: readonly Row[] = [
  [/claude-?(instant|v?2)\b/, 100_000, 4096],
  [/claude-3[.-]7/, 200_000, 64_000],
  [/claude-3[.-]5/, 200_000, 8192],
  [/claude-3/, 200_000, 4096],
  [/(opus|sonnet)-4[.-][6-8]\b|claude-4[.-]6|claude-mythos/, 1_000_000, 128_000],
  [/(opus|sonnet|haiku)-4\b(?![.-]9\b)|claude-4(?![.-][7-9])/, 200_000, 64_000],
  [/gpt-5.*-chat/, 128_000, 16_384],
  [/gpt-5(\.[123])?-codex/, 272_000, 128_000],
  [/gpt-4\.1/, 1_047_576, 32_768],
  [/gpt-4(o|\.5)/, 128_000, 16_384],
  [/gpt-4-(turbo|1106|0125|vision)/, 128_000, 4096],
  [/gpt-4-32k/, 32_768, 8192],
  [/gpt-4\b/, 8192, 8192],
  [/gpt-3\.?5/, 16_385, 4096],
  [/(^|\/)o1-(mini|preview)/, 128_000, 32_768],
  [/(^|\/)(o[13]\b|o4-mini)|codex-mini/, 200_000, 100_000],
  [/gemini-(2\.5|3-(pro|flash))/, 1_048_576, 65_536],
  [/gemini-(1\.5|2\.0)/, 1_048_576, 8192],
  [/deepseek-(chat|reasoner)/, 128_000],
]

/** For a model that is newer than the catalogue: a window that its family's recent models all reach. */
const SAFE: readonly Row[] = [
  [/claude|\b(opus|sonnet|haiku)\b/, 200_000, 64_000],
  [/gpt-.*(chat|realtime|audio)/, 128_000, 16_384],
  [/gpt-([5-9]|\d\d)/, 272_000, 128_000],
  [/(^|\/)o\d\b/, 200_000, 100_000],
  [/gemini-\d(?!.*(image|tts|live|audio))/, 1_048_576, 32_768],
  [/gemini|grok|kimi|glm-|deepseek|minimax|mimo-|muse-|gpt-oss/, 128_000],
  [/qwen.*-(max|plus|flash)|(mistral-(large|medium)|(code|dev|magi|mini)stral)/, 128_000],
  [/qwen[\d.]*-|mistral-/, 32_768],
]

/** Ollama's tags, and files of weights. Their server sets the window, and may cut a longer prompt without a word. */
const SELF_HOSTED = /:(latest|\w?[\d.]+b)\b|gguf|^ollama/

function firstOf(rows: readonly Row[], name: string): Window | undefined {
  const row = rows.find(([pattern]) => pattern.test(name))
  return row && { window: row[1], maxOutputTokens: row[2] }
}

/** By the catalogue, else by the older models, else by the family. */
export function windowFor(given: string): Window | undefined {
  const name = given.toLowerCase()
  if (SELF_HOSTED.test(name)) return undefined
  const listed = spellingsOf(name)
    .map((spelling) => CATALOGUE.get(spelling))
    .find(Boolean)
  const known = listed ? { window: listed[0], maxOutputTokens: listed[1] } : firstOf(RETIRED, name)
  const safe = firstOf(SAFE, name)
  // Claude Code's way to ask for the long window of a model that has two.
  if (name.endsWith('[1m]')) return { ...(known ?? safe), window: 1_000_000 }
  return known ?? (safe && { ...safe, assumed: true })
}
