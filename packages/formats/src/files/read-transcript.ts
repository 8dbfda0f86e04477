import { type Abortable, FoldbackError, hasCode, type LogExport, type Transcript } from '#core'
import { type CodecName, codecs } from '../codecs.js'
import { badInput } from '../content.js'
import { claudeCode } from '../harnesses/claude-code.js'
import { codex } from '../harnesses/codex.js'
import { dsh } from '../harnesses/dsh.js'
import { foldbackLog } from '../harnesses/foldback.js'
import type { Harness, Nearby, RecordReader } from '../harnesses/harness.js'
import { pi } from '../harnesses/pi.js'
import { asFields } from '../json.js'
import { Tally } from '../tally.js'
import { type TranscriptSource, utf8Of } from './bytes.js'
import { cannotRead, foreignFile, foreignRecord } from './foreign.js'
import { nearbyFiles } from './nearby.js'
import { readProviderFile } from './provider-file.js'
import { readRecords } from './records.js'
import type { Row } from './rows.js'

const HARNESSES: readonly Harness[] = [claudeCode, codex, dsh, pi, foldbackLog]
/** How many records are searched for the signs of a program that we do not read. Some open just as a harness's do. */
const TELLING_RECORDS = 20
/** As many as `file-type` asks for. */
const TELLING_BYTES = 4100

/** The formats that `readTranscript` reads. */
export const transcriptFormats: readonly string[] = [...Object.keys(codecs), ...HARNESSES.map(({ format }) => format)]

export interface ReadTranscriptOptions extends Abortable {
  /** One of `transcriptFormats`. By default the content decides. */
  readonly from?: string | undefined
  /** What errors call the source, such as its path. */
  readonly name?: string | undefined
  /** Where the source lies. With it, a Codex fork's inherited history and Claude Code's large results are read too. */
  readonly path?: string | undefined
  /** The only folders in which those are read. By default, wherever the harness keeps them. */
  readonly folders?: readonly string[] | undefined
}

/** Holds records until one shows which harness wrote them. If none does, they are a provider's messages. */
class FormatDetector {
  readonly #held: Row[] = []
  #reader: RecordReader | undefined
  #count = 0

  constructor(
    private readonly from: string | undefined,
    private readonly tally: Tally,
  ) {}

  add(row: Row): void {
    const kind = !this.from && this.#count++ < TELLING_RECORDS && foreignRecord(asFields(row.value))
    if (kind) throw cannotRead(kind)
    if (this.#reader) {
      this.#reader.add(asFields(row.value), row.line)
      return
    }
    this.#held.push(row)
    const record = asFields(row.value)
    const harness = 'role' in record ? undefined : HARNESSES.find(({ recognises }) => recognises(record))
    if (!harness) return
    const named = HARNESSES.find(({ format }) => format === this.from)
    if (this.from && !named) throw badInput(`line ${row.line}: this is a ${harness.format} record, not ${this.from}`)
    this.#begin(named ?? harness)
  }

  async finish(nearby: Nearby | undefined): Promise<Transcript | LogExport> {
    const named = HARNESSES.find(({ format }) => format === this.from)
    if (named && !this.#reader) this.#begin(named)
    if (this.#reader) return this.#reader.finish(nearby)
    const values = this.#held.splice(0).map(({ value }) => value)
    return readProviderFile(values, this.from as CodecName | undefined, this.tally)
  }

  #begin(harness: Harness): void {
    this.#reader = harness.reader(this.tally)
    for (const { value, line } of this.#held.splice(0)) this.#reader.add(asFields(value), line)
  }
}

function isEmpty(read: Transcript | LogExport): boolean {
  return 'events' in read ? read.events.length === 0 : !read.entries.some(({ kind }) => kind === 'message')
}

async function read(
  chunks: AsyncIterable<Buffer>,
  tally: Tally,
  { from, path, folders, signal }: ReadTranscriptOptions,
): Promise<Transcript | LogExport> {
  const detector = new FormatDetector(from, tally)
  await readRecords(chunks, tally, (row) => detector.add(row))
  const result = await detector.finish(path === undefined ? undefined : await nearbyFiles(path, folders, tally, signal))
  if (!isEmpty(result)) return result
  throw badInput([`it holds no ${from ? `${from} ` : ''}messages`, ...result.warnings].join('; '))
}

/** Reads a transcript in any known format. What cannot be read fails with `bad-input`, in one line. */
export async function readTranscript(
  source: TranscriptSource,
  options: ReadTranscriptOptions = {},
): Promise<Transcript | LogExport> {
  const { from, name = 'the transcript' } = options
  if (from !== undefined && !transcriptFormats.includes(from)) {
    throw new FoldbackError('bad-options', `"${from}" is not a format; use one of ${transcriptFormats.join(', ')}`)
  }
  const tally = new Tally()
  let head = Buffer.alloc(0)
  async function* chunks(): AsyncIterable<Buffer> {
    for await (const chunk of utf8Of(source, tally, options.signal)) {
      if (head.length < TELLING_BYTES) head = Buffer.concat([head, chunk.subarray(0, TELLING_BYTES)])
      yield chunk
    }
  }
  try {
    return await read(chunks(), tally, options)
  } catch (error) {
    if (!hasCode(error, 'bad-input')) throw error
    const kind = await foreignFile(head)
    throw badInput(`${name}: ${(kind ? cannotRead(kind) : error).message.replace(/\s+/g, ' ')}`)
  }
}
