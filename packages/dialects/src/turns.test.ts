import { expect, it } from 'vitest'
import { refusesOrder } from './turns.js'

it.each([
  ['Conversation roles must alternate user/assistant/user/assistant/...', true],
  ['After the (optional) system message(s), user and assistant roles should be alternating.', true],
  ['After the (optional) system message(s), user or tool message(s) should alternate with assistant message(s).', true],
  ["Unexpected role 'user' after role 'tool'", true],
  ['deepseek-reasoner does not support successive user or assistant messages', true],
  ['Unknown role "robot"', false],
])('"%s" is a refusal of the order of roles: %s', (message, expected) => {
  expect(refusesOrder(new Error(message))).toBe(expected)
})
