import fc from 'fast-check'
import { expect, it } from 'vitest'
import { Branches, stillCounting } from './branches.js'

it('holds after any rewinds what it held at the seq to which the last one returned, and what came since', () => {
  const property = fc.property(fc.array(fc.option(fc.nat(), { freq: 3 }), { maxLength: 60 }), (moves) => {
    const branches = new Branches()
    const [asOf, rewinds] = [[], []]
    for (const [seq, back] of moves.entries()) {
      const to = back === null ? undefined : (back % (seq + 1)) - 1
      if (to === undefined) branches.add(seq, seq)
      else branches.rewind(seq, to)
      asOf.push(to === undefined ? [...(asOf.at(-1) ?? []), seq] : (asOf[to] ?? []))
      expect(branches.current).toEqual(asOf[seq])
      if (to !== undefined) rewinds.push({ seq, to })
      const counts = stillCounting(rewinds, seq)
      expect([...moves.keys()].filter((each) => moves[each] === null && counts(each))).toEqual(asOf[seq])
    }
  })
  fc.assert(property, { seed: 11, numRuns: 300 })
})
