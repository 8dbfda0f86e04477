import { describe, expect, it, vi } from 'vitest'
import { runningFold } from './running-fold.js'

const [a, b, c, bad] = ['a', 'b', 'c', '!'].map((name) => ({ name }))

function spelling() {
  const add = vi.fn((names, { name }) => {
    names.push(name)
    if (name === '!') throw new Error('bad item')
  })
  const fold = runningFold(() => [], add)
  return { add, spell: (...items) => fold(items).join('') }
}

describe('a running fold', () => {
  it('adds only what is new to a list that extends the last', () => {
    const { add, spell } = spelling()
    expect([spell(a), spell(a, b), spell(a, b), spell(a, b, c)]).toEqual(['a', 'ab', 'ab', 'abc'])
    expect(add).toHaveBeenCalledTimes(3)
  })

  it('starts again for a list that is shorter, or differs anywhere', () => {
    const { spell } = spelling()
    expect([spell(a, b, c), spell(a, c, c), spell(a, c), spell(b), spell()]).toEqual(['abc', 'acc', 'ac', 'b', ''])
  })

  it('remembers no list that holds an item which may change', () => {
    const fold = runningFold(
      () => [],
      (names, { name }) => names.push(name),
      Object.isFrozen,
    )
    const items = [Object.freeze({ name: 'a' }), { name: 'b' }]
    fold(items)
    items[1].name = 'c'
    expect(fold(items)).toEqual(['a', 'c'])
  })

  it('forgets a value that a failure left half changed', () => {
    const { spell } = spelling()
    spell(a)
    expect(() => spell(a, bad)).toThrow('bad item')
    expect(spell(a, b)).toBe('ab')
  })
})
