const controller = new AbortController()
const EXIT_CODES = { SIGINT: 130, SIGTERM: 143, SIGPIPE: 0 } as const

/** The reason of {@link signal}: the command was told to stop. */
export class Interrupted extends Error {
  constructor(readonly exitCode: number) {
    super('interrupted')
  }
}

/** Aborts when the command is told to stop, so that it can release its locks. A second signal ends it at once. */
export const signal: AbortSignal = controller.signal

export function listenForInterrupts(): void {
  for (const [name, exitCode] of Object.entries(EXIT_CODES)) {
    process[exitCode === 0 ? 'on' : 'once'](name, () => controller.abort(new Interrupted(exitCode)))
  }
}
