import { BasicCompactionEngine } from 'foldback'
import { describeEngine } from 'foldback/conformance'
import { describe, it } from 'vitest'
import { SlidingWindowEngine } from '../examples/sliding-window.js'

for (const engine of [BasicCompactionEngine, SlidingWindowEngine]) {
  describeEngine(engine.name, { describe, it, install: (ctx) => ctx.plugin(engine) })
}
