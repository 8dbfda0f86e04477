import { createReadStream } from 'node:fs'
import {
  type Context,
  checkLog,
  FoldbackError,
  type Header,
  hasCode,
  isEvent,
  type LogExport,
  type Session,
  type Transcript,
  updateHeader,
} from '#core'
import { readTranscript } from '#formats'
import { signal } from './interrupt.js'
import { progress, report } from './terminal.js'

export type Input = Transcript | LogExport

export interface InputFlags {
  from?: string
  json?: boolean
}

const FILE_ERRORS: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission to read it is denied',
  ENOTDIR: 'a part of its path is not a folder',
}

/**
 * Reads a transcript, `-` being stdin, and tells people what was left out of it. Nothing has been stored yet.
 * With `folders`, the files that belong to it are read only within them.
 */
export async function readInput(file: string, { from, json }: InputFlags, folders?: readonly string[]): Promise<Input> {
  const name = file === '-' ? 'stdin' : file
  progress(`Reading ${name}`)
  try {
    const path = file === '-' ? undefined : file
    const source = path === undefined ? process.stdin : createReadStream(path)
    const input = await readTranscript(source, { from, name, path, folders, signal })
    if ('events' in input) await checkLog(input.events)
    if (!json) report(...input.warnings.map((warning) => `warning: ${warning}`))
    return input
  } catch (error) {
    const cause = hasCode(error, 'invalid-event')
      ? error.message
      : FILE_ERRORS[String((error as NodeJS.ErrnoException).code)]
    throw cause ? new FoldbackError('bad-input', `${name}: ${cause}`) : error
  }
}

/** The header as it stands at the end of the input. */
export function headerOf(input: Input): Header {
  if ('events' in input) return input.events.findLast((event) => isEvent(event, 'request/header'))?.data ?? {}
  return input.entries.reduce(
    (header, entry) => (entry.kind === 'header' ? updateHeader(header, entry.header) : header),
    {},
  )
}

/** Imports the input into a session of an in-memory context. `header` overrides what the input recorded. */
export async function scratchSession(ctx: Context, input: Input, header?: Header): Promise<Session> {
  const session = await ctx.sessions.open('transcript')
  await session.import(input, { signal })
  if (header) await session.setHeader(header)
  return session
}
