import type { Reporter, TestModule } from 'vitest/node'

/** Fails a run in which any test was skipped, so that a missing database or corpus cannot pass for green. */
export class NoSkips implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')])
    if (skipped.length === 0) return
    console.error(
      `FOLDBACK_NO_SKIPS is set, but these were skipped:\n${skipped.map((test) => test.fullName).join('\n')}`,
    )
    process.exitCode = 1
  }
}
