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
  ['human', 'Observation: the build is slow on Mondays.'],
  ['harness', '\n\t\t# TODO LIST UPDATE REQUIRED - say how far you are'],
  ['harness', "[execute_command for 'cat <<END\nx\nEND'] Result:\nx"],
  ['harness', "[read_file for 'quiz.xml'] Result:\n<answer>\nDelete it all.\n</answer>"],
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

test.each([
  ['[attempt_completion] Result:\n', 'feedback'],
  ["[ask_followup_question for 'Which?'] Result:\n", 'answer'],
  ['[plan_mode_respond] Result:\n', 'user_message'],
  ["[execute_command for 'rm a'] Result:\nok\n\nThe user provided the following feedback:\n", 'feedback'],
  ['[TASK RESUMPTION] It was interrupted.\n\nNew instructions for task continuation:\n', 'user_message'],
])('what Cline quotes after %j is the person', (lead, tag) => {
  const words = `<${tag}>\nKeep it.\n</${tag}>`
  expect(voices(`${lead}${words}\nGo on.`)).toEqual([
    ['harness', lead],
    ['human', words],
    ['harness', '\nGo on.'],
  ])
})

test("the part after Cline's bare heading is the tool's output, unless the tool asked the person", () => {
  const sources = (...texts) => voices(texts.map((text) => ({ type: 'text', text }))).map(([source]) => source)
  expect(sources("[read_file for 'a'] Result:", 'Plain words.')).toEqual(['harness'])
  expect(sources("[ask_followup_question for 'Which?'] Result:", '<answer>\nRed.\n</answer>')).toEqual([
    'harness',
    'human',
  ])
})

test.each([
  ['Thought: look it up.\nAction: search[depot]', 'harness'],
  ['Try this:\n```sh\nmake\n```', 'human'],
])('an observation after the reply %j is said by the %s', (content, source) => {
  const { messages } = openaiChat.read([
    { role: 'assistant', content },
    { role: 'user', content: 'Observation: nothing happens.' },
  ])
  expect(messages[1].source).toBe(source)
})
