import { describe, expect, it } from 'vitest'
import { encodingFor, limitsOf, resolveModel } from './models.js'

const limits = (header, overrides = {}) => limitsOf(header, resolveModel(header, overrides))

describe('encodingFor', () => {
  it('reads only the end of a name that is longer than any real one', () => {
    expect(encodingFor({ model: `${'a-'.repeat(20_000)}/claude-opus-5` })).toBe('claude')
    expect(encodingFor({ model: `claude-${'a-'.repeat(20_000)}` })).toBe('o200k_base')
  })

  it.each([
    [{ model: 'claude-sonnet-4-5' }, 'claude'],
    [{ modelName: 'claude-opus-5' }, 'claude'],
    [{ model: 'prod-eu', modelName: 'claude-opus-5' }, 'claude'],
    [{ model: 'us.anthropic.claude-3-7-sonnet-20250219-v1:0', provider: 'bedrock' }, 'claude'],
    [{ model: 'anthropic/claude-opus-4.6', provider: 'openrouter' }, 'claude'],
    [{ model: 'prod-eu', provider: 'anthropic' }, 'claude'],
    [{ model: 'prod-eu', provider: 'anthropic.messages' }, 'claude'],
    [{ model: 'prod-eu', provider: 'bedrock' }, 'o200k_base'],
    [{ model: 'amazon.nova-pro-v1:0', provider: 'bedrock' }, 'o200k_base'],
    [{ model: 'deepseek-chat', provider: 'anthropic' }, 'o200k_base'],
    [{ model: 'gpt-4o' }, 'o200k_base'],
    [{ model: 'gpt-4-0613' }, 'cl100k_base'],
    [{ model: 'GPT-35-Turbo', provider: 'azure' }, 'cl100k_base'],
    [{ model: 'constructor' }, 'o200k_base'],
    [{}, 'o200k_base'],
  ])('counts %j in %s', (identity, encoding) => {
    expect(encodingFor(identity)).toBe(encoding)
  })
})

describe('limits', () => {
  it.each([
    ['claude-sonnet-4-20250514', 200_000],
    ['claude-sonnet-4-5-20250929', 200_000],
    ['claude-sonnet-4-5[1m]', 1_000_000],
    ['claude-haiku-4-5', 200_000],
    ['claude-opus-4-7', 1_000_000],
    ['claude-fable-5-1', 1_000_000],
    ['gpt-4', 8192],
    ['gpt-4.1-mini', 1_047_576],
    ['openai/o3', 200_000],
    ['gpt-5.4-mini', 272_000],
    ['gpt-5.4', 922_000],
    ['claude-haiku-5-5', 1_000_000],
    ['us.anthropic.claude-opus-4-6-v1:0', 1_000_000],
    ['claude-opus-4-5@20251101', 200_000],
    ['openai/gpt-6.1-sol', 922_000],
    ['gpt-5.1-codex-max', 272_000],
    ['ft:gpt-4o-mini-2024-07-18:acme::x1', 128_000],
    ['gemini-4-argon', 1_048_576],
    ['models/gemini-flash-latest', 1_048_576],
    ['deepseek-v4-pro', 1_000_000],
    ['deepseek-chat', 128_000],
    ['x-ai/grok-4.7', 500_000],
    ['kimi-k2.6', 262_144],
    ['z-ai/glm-4.7:free', 202_752],
    ['MiniMax-M3', 1_000_000],
    ['qwen3.7-max', 1_000_000],
    ['mistral-medium-latest', 262_144],
  ])('knows that %s takes %d tokens', (model, window) => {
    expect(limits({ model })).toEqual({ window, budget: expect.any(Number) })
  })

  it.each([
    ['claude-opus-9', 200_000],
    ['gpt-5.9', 272_000],
    ['gpt-7-mini', 272_000],
    ['gemini-6-pro', 1_048_576],
    ['grok-9', 128_000],
    ['kimi-k9', 128_000],
    ['glm-9', 128_000],
    ['deepseek-v9', 128_000],
    ['qwen9-max', 128_000],
    ['qwen9-7b', 32_768],
    ['mistral-large-9', 128_000],
  ])(
    'assumes for %s the %d tokens that are safe in its family, and warns unless a window is given',
    (model, window) => {
      expect(limits({ model })).toMatchObject({ window, warning: expect.stringContaining(model) })
      expect(limits({ model, window }).warning).toBeUndefined()
      expect(limits({ model }, { [model]: { window } }).warning).toBeUndefined()
    },
  )

  it.each([
    [{ model: 'claude-opus-5' }, 872_000],
    [{ model: 'claude-opus-5', window: 200_000 }, 175_000],
    [{ model: 'gpt-5' }, 238_000],
    [{ model: 'gpt-5', learnedWindow: 32_000 }, 28_000],
  ])("leaves %j, under a request's cap of 128,000, a budget of %d", (header, budget) => {
    expect(limits({ ...header, maxOutputTokens: 128_000, outputReserve: 128_000 }).budget).toBe(budget)
  })

  it("reserves the model's output limit, but at most an eighth of the window", () => {
    expect(limits({ model: 'gpt-4-turbo' })).toEqual({ window: 128_000, budget: 128_000 - 4096 })
    expect(limits({ model: 'gpt-5', window: 8000 })).toEqual({ window: 8000, budget: 7000 })
    expect(limits({ window: 8000 }).budget).toBe(7000)
    expect(limits({ window: 8000, maxOutputTokens: 100 }).budget).toBe(7900)
  })

  it('takes a reserve that the header sets as it is', () => {
    expect(limits({ window: 8000, outputReserve: 0 }).budget).toBe(8000)
    expect(limits({ window: 8000, outputReserve: 4000 }).budget).toBe(4000)
  })

  it('lets a learned window lower the window, and never raise it', () => {
    expect(limits({ model: 'gpt-5', learnedWindow: 4096 }).window).toBe(4096)
    expect(limits({ window: 2000, learnedWindow: 4096 }).window).toBe(2000)
  })

  it('lets users add a model, correct one, and name what an alias stands for', () => {
    const models = { qwen3: { window: 32_768 }, 'gpt-5': { window: 1000 }, prod: { like: 'claude-haiku-4-5' } }
    expect(limits({ model: 'qwen3' }, models).window).toBe(32_768)
    expect(limits({ model: 'gpt-5' }, models).window).toBe(1000)
    expect(limits({ model: 'prod' }, models).window).toBe(200_000)
    expect(resolveModel({ model: 'prod' }, models).family.encoding).toBe('claude')
  })

  it.each([{ model: 'qwen3' }, { model: 'qwen3-coder:30b' }, { model: 'prod', provider: 'anthropic' }, {}])(
    'guesses no window for %j',
    (header) => {
      expect(() => limits(header)).toThrow(expect.objectContaining({ code: 'unknown-model' }))
    },
  )
})
