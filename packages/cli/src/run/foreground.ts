import { once } from 'node:events'
import { constants } from 'node:os'
import { isatty } from 'node:tty'
import spawn from 'cross-spawn'

const FROM_KEYS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGQUIT']
const FROM_PROCESSES: readonly NodeJS.Signals[] = ['SIGTERM', 'SIGHUP']

/** Runs a command on this process's terminal, and gives its exit code as a shell would. */
export async function inForeground([file = '', ...args]: readonly string[], env: NodeJS.ProcessEnv): Promise<number> {
  const child = spawn(file, args, { env, stdio: 'inherit' })
  // A terminal sends its keys' signals to the command too, and an agent takes a second Ctrl-C as "quit".
  const onTerminal = [0, 1, 2].some(isatty)
  const pass = (name: NodeJS.Signals): void => void ((onTerminal && FROM_KEYS.includes(name)) || child.kill(name))
  const names = [...FROM_KEYS, ...FROM_PROCESSES]
  for (const name of names) process.on(name, pass)
  try {
    const [code, name] = await once(child, 'exit')
    return code ?? 128 + constants.signals[name as NodeJS.Signals]
  } finally {
    for (const name of names) process.off(name, pass)
  }
}
