import { createReadStream, readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { codePoints, textOf, toolCalls } from '#core'
import { codecs, readTranscript } from '#formats'
import { corpusFiles, hasCorpus } from './support/corpus.js'
import { violations } from './support/validate.js'

const messagesIn = (entries) => entries.flatMap((entry) => (entry.kind === 'message' ? [entry.message] : []))
const sum = (items, size) => items.reduce((total, item) => total + size(item), 0)
const recordsOf = ({ path }) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))

function countsOf({ format, entries }) {
  const messages = messagesIn(entries)
  const compactions = entries.filter(({ kind }) => kind === 'compaction')
  const blocks = messages.flatMap((message) => message.blocks)
  const count = (type) => blocks.filter((block) => block.type === type).length
  // The manifest counts a system prompt and a summary where the file holds them as messages.
  const system = format === 'openai-chat' ? [entries[0].header.system].flat().map((block) => block.text ?? block) : []
  const summaries = ['claude-code', 'dsh'].includes(format) ? compactions.flatMap(({ message }) => message.blocks) : []
  return {
    toolCalls: count('tool-call'),
    toolResults: messages.filter(({ role }) => role === 'tool').length,
    imageBlocks: count('media'),
    thinkingBlocks: count('reasoning'),
    parallelGroups: messages.filter((message) => toolCalls(message).length > 1).length,
    nativeCompactions: compactions.length,
    contentChars:
      sum([...blocks, ...summaries], (block) => codePoints(block.text ?? block.arguments ?? '')) +
      sum(system, codePoints),
  }
}

/** For each file where we differ from the manifest's count of characters: by how many, worked out from the file. */
const MORE_CHARACTERS = {
  // Cline's `file` block is opaque to us, and where its tools returned a list of values we count that list's JSON.
  'anthropic/cline-sidebar-edit.json': ({ path }) => {
    const blocks = JSON.parse(readFileSync(path, 'utf8')).flatMap(({ content }) => content)
    const lists = blocks
      .filter(({ type, content }) => type === 'tool_result' && Array.isArray(content))
      .map(({ content }) => content)
    const files = blocks.filter(({ type }) => type === 'file')
    const punctuation = sum(lists, (list) => list.length + 1)
    return punctuation - sum(files, ({ content }) => codePoints(content))
  },
  // The manifest leaves out `custom_message` entries, which the model sees.
  'pi/v3-korean-dashboard.jsonl': (file) =>
    sum(
      recordsOf(file).filter(({ type }) => type === 'custom_message'),
      ({ content }) => codePoints(content),
    ),
  // We label each command that the user ran.
  'pi/v1-two-compactions.jsonl': (file) =>
    recordsOf(file).filter(({ message }) => message?.role === 'bashExecution').length * '[The user ran: ]\n'.length,
}

function expectedOf(file) {
  // Claude Code's main thread is the active branch with its siblings. Where the manifest's walk stops at a missing
  // parent, ours goes on by the order of the file, and so reaches every message.
  const isWhole = !file.activeBranchWithSiblings || file.activeBranch.endsAt === 'missing parent'
  const counts = { ...file, ...(!isWhole && file.activeBranchWithSiblings) }
  return { ...counts, contentChars: counts.contentChars + (MORE_CHARACTERS[file.file]?.(file) ?? 0) }
}

describe.skipIf(!hasCorpus)('the corpus', () => {
  test.each(corpusFiles().map((file) => [file.file, file]))(
    '%s is detected, matches its manifest, and is valid in every format',
    async (_, file) => {
      const transcript = await readTranscript(createReadStream(file.path))
      expect(expectedOf(file)).toMatchObject({ format: transcript.format, ...countsOf(transcript) })
      const messages = messagesIn(transcript.entries)
      const header = Object.assign({}, ...transcript.entries.map((entry) => entry.header))
      for (const codec of Object.values(codecs))
        expect(violations(codec.name, codec.request({ header, messages }))).toEqual([])
      const typed = messages.filter(({ source }) => source === 'human').map(textOf)
      expect(
        typed.filter((text) => /^\s*<(?:system-reminder|returncode|environment_context|local-command)/.test(text)),
      ).toEqual([])
    },
  )

  test.each(corpusFiles('openai-chat', 'anthropic').map((file) => [file.file, file]))(
    '%s is exported as it was',
    (_, { path, format }) => {
      const messages = JSON.parse(readFileSync(path, 'utf8'))
      expect(codecs[format].export(JSON.parse(JSON.stringify(codecs[format].read(messages))))).toStrictEqual({
        messages,
      })
    },
  )

  test.each(corpusFiles('claude-code', 'codex', 'pi', 'dsh').map((file) => [file.file, file]))(
    '%s, two thirds written, has the same entries up to its last reply',
    async (_, { path }) => {
      const bytes = readFileSync(path)
      const [{ entries: early }, { entries }] = [
        await readTranscript(bytes.subarray(0, (bytes.length * 2) / 3)),
        await readTranscript(bytes),
      ]
      const settled = early.slice(
        0,
        Math.max(
          1,
          early.findLastIndex(({ message }) => message?.role === 'assistant'),
        ),
      )
      expect(JSON.stringify(entries.slice(0, settled.length)) === JSON.stringify(settled)).toBe(true)
    },
  )
})
