import { expect, test } from 'vitest'
import { textOf } from '#core'
import { openaiChat } from './public.js'

function voices(content) {
  const messages = [{ role: 'user', content }]
  const conversation = openaiChat.read(messages)
  expect(openaiChat.export(conversation)).toEqual({ messages })
  return conversation.messages.map((message) => [message.source, textOf(message)])
}

const NOTE = '<system-reminder>Mind the list.</system-reminder>'

test.each([
  ['human', 'Never commit.'],
  ['human', '<div>Why is this red?</div>'],
  ['human', `What does ${NOTE} mean?`],
  ['human', '<command-name>/fix</command-name>\n<command-args>the build</command-args>'],
  ['harness', '<command-name>/clear</command-name>\n<command-args></command-args>'],
  ['harness', `${NOTE}\n${NOTE}\n`],
  ['harness', '<returncode>0</returncode>\n<output>\nok\n</output>'],
  ['harness', 'OBSERVATION:\nok'],
  ['harness', '[Request interrupted by user]'],
  ['checkpoint', 'This session is being continued from a previous conversation that ran out of context.'],
])('the %s says %j', (source, text) => {
  expect(voices(text)).toEqual([[source, text]])
})

test("a person's words are told apart from the notes around them in one text", () => {
  expect(voices(`${NOTE}\nNever commit.\n${NOTE}\n`)).toEqual([
    ['harness', NOTE],
    ['human', '\nNever commit.\n'],
    ['harness', `${NOTE}\n`],
  ])
})

test('a message may change speaker more often than a call takes arguments', () => {
  const content = Array.from({ length: 130_000 }, (_, index) => ({
    type: 'text',
    text: index % 2 ? 'a' : '<returncode>0',
  }))
  expect(openaiChat.read([{ role: 'user', content }]).messages.length).toBe(content.length)
})

test("a person's words are told apart from the other parts of their message", () => {
  const parts = [NOTE, 'Never', ' ', 'commit.'].map((text) => ({ type: 'text', text }))
  expect(voices(parts)).toEqual([
    ['harness', NOTE],
    ['human', 'Never\n \ncommit.'],
  ])
})
