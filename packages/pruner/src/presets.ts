import type { StrategyOptions } from './strategy.js'

export const PRESETS = {
  superseded: { method: 'drop', target: 'superseded' },
  'long-arguments': { method: 'truncate', target: 'tool-arguments', overChars: 2048, keepNewest: 5 },
  'old-media': { method: 'drop', target: 'media', keepNewest: 3 },
  'old-results': { method: 'drop', target: 'tool-results', keepNewest: 10 },
  'summarized-results': { method: 'summarize', target: 'tool-results', overChars: 8192, keepNewest: 3 },
  'long-replies': { method: 'truncate', target: 'assistant-text', overChars: 4096, keepNewest: 3 },
  'long-pastes': {
    method: 'truncate',
    target: 'user-text',
    overChars: 16_384,
    keepNewest: 1,
    headChars: 4096,
    tailChars: 4096,
  },
} as const satisfies Record<string, StrategyOptions>

export type PresetName = keyof typeof PRESETS
