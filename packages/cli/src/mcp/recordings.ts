import { existsSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { type Abortable, type Context, FoldbackError, hasCode, type Session, type SessionInfo } from '#core'
import { locate } from '#foldback'
import { readInput, scratchSession } from '../input.js'
import { ARCHIVE_PREFIX, archiveIdOf, isArchiveId } from './archive-id.js'
import type { Folders, TranscriptFile } from './folders.js'

/** One record of a conversation: its transcript as it is now, or its archive. */
export interface Recording {
  /** Names it in the `transcript` parameter. */
  readonly name: string
  readonly ctx: Context
  readonly session: Session
  /** What was left out of the transcript. */
  readonly warnings?: readonly string[]
}

export interface RecordingsSetting {
  readonly folders: Folders
  readonly project: string
  readonly db: string
  /** Holds the transcript that was read last, in memory. */
  readonly scratch: Context
  readonly archives: Context
}

/** Finds the conversation that a call is about. It takes one call at a time. */
export class Recordings {
  readonly #setting: RecordingsSetting
  #last: { readonly file: TranscriptFile; readonly recording: Recording } | undefined

  constructor(setting: RecordingsSetting) {
    this.#setting = setting
  }

  /** The transcript and then its archive, which is opened only if it is asked for. It fails if there is neither. */
  async *of(name: string | undefined, options: Abortable): AsyncIterable<Recording> {
    const { folders, project } = this.#setting
    const file = await (name === undefined ? folders.newestOf(project) : folders.find(name))
    if (file) yield await this.#read(file)
    const known = file?.path ?? name
    const archive = await this.#archive(known === undefined || isArchiveId(known) ? known : archiveIdOf(known), options)
    if (archive) yield archive
    if (file || archive) return
    const what = name === undefined ? `no transcript of ${project}` : `no transcript ${JSON.stringify(name)}`
    throw new FoldbackError('not-found', `there is ${what} in the archive or under ${folders.paths.join(' or ')}`)
  }

  async #read(file: TranscriptFile): Promise<Recording> {
    if (this.#last && isDeepStrictEqual(this.#last.file, file)) return this.#last.recording
    const { scratch: ctx, folders } = this.#setting
    const input = await readInput(file.path, { json: true }, folders.paths)
    this.#last = undefined
    for await (const { id } of ctx.sessions.list()) await ctx.sessions.delete(id)
    const recording = { name: file.path, ctx, session: await scratchSession(ctx, input), warnings: input.warnings }
    this.#last = { file, recording }
    return recording
  }

  /** The archived session with this id or, without an id, the project's most recent one. */
  async #archive(id: string | undefined, options: Abortable): Promise<Recording | undefined> {
    const { archives: ctx, db, project } = this.#setting
    const place = locate(db)
    // To look into a folder that is not there would create it.
    if ('folder' in place && !existsSync(place.folder)) return undefined
    for (const name of id === undefined ? await this.#archiveIds(options) : [id]) {
      try {
        const session = await ctx.sessions.get(name, options)
        if (id !== undefined || session.state.header.cwd === project) return { name, ctx, session }
      } catch (error) {
        if (!hasCode(error, 'not-found')) throw error
      }
    }
    return undefined
  }

  async #archiveIds(options: Abortable): Promise<string[]> {
    const found: SessionInfo[] = []
    for await (const info of this.#setting.archives.sessions.list({ ...options, prefix: ARCHIVE_PREFIX }))
      found.push(info)
    return found.sort((a, b) => b.updatedAt - a.updatedAt).map(({ id }) => id)
  }
}
