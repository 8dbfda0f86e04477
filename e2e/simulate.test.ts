import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { openaiChat } from '#formats'
import { countTokens } from '#tokens'
import { history } from '../packages/core/src/conformance/history.js'
import { foldback, scratchFolder } from './support/cli.js'
import { violations } from './support/validate.js'

const RULE = 'Never commit anything without asking me first, and leave the generated files in the build folder alone.'
const { messages } = history().user(RULE).reads(40, 900).says('Done.')
const input = JSON.stringify(openaiChat.export({ header: { model: 'claude-sonnet-4-5' }, messages }))
const simulate = (...args) => foldback(['simulate', '-', '--window', '16k', ...args], { input })

describe('foldback simulate', () => {
  it('writes valid requests that fit, and the same bytes in every run', async () => {
    const [first, second] = ['first', 'second'].map((name) => join(scratchFolder(), name))
    const [json, text] = await Promise.all([simulate('--requests', first, '--json'), simulate('--requests', second)])
    const written = readFileSync(first, 'utf8')
    expect(written === readFileSync(second, 'utf8')).toBe(true)

    const steps = written
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line))
    expect(steps).toHaveLength(41)
    expect(steps.at(-1).reply).toEqual({ role: 'assistant', content: 'Done.' })
    for (const { request } of steps) {
      expect(violations('openai-chat', request)).toEqual([])
      expect(countTokens(JSON.stringify(request))).toBeLessThan(16_000)
    }
    const report = JSON.parse(json.stdout)
    expect(report).toMatchObject({ steps: 41, overWindow: 0, userWords: 1, noCompaction: { passes: 0 } })
    expect(report.summaryCalls).toBeGreaterThan(2)
    expect(report.noCompaction.overWindow).toBeGreaterThan(20)
    expect(text.stdout).toContain(report.cost.toLocaleString('en-US'))
  })

  it('plays by the settings that it is given', async () => {
    const flags = ['--threshold', '0.4', '--tail', '500', '--user-words', '0', '--summarizer', 'stand-in', '--json']
    const report = JSON.parse((await simulate(...flags, '--summary-tokens', '100')).stdout)
    expect(report.largestRequest).toBeLessThan(6400)
    expect(report.userWords).toBeLessThan(0.5)
  })

  it('refuses to write its requests over the transcript', async () => {
    const file = join(scratchFolder(), 'chat.json')
    writeFileSync(file, input)
    const { code, stderr } = await foldback(['simulate', file, '--requests', file])
    expect([code, readFileSync(file, 'utf8') === input]).toEqual([2, true])
    expect(stderr).toContain('names the transcript itself')
  })
})
