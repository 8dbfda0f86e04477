import { type Abortable, FoldbackError, hasCode, isFields, type LogExport, type Transcript } from '#core'
import { type CodecName, codecs } from '../codecs.js'
import { badInput } from '../content.js'
import { claudeCode } from '../harnesses/claude-code.js'
import { codex } from '../harnesses/codex.js'
import { dsh } from '../harnesses/dsh.js'
import { foldbackLog } from '../harnesses/foldback.js'
import type { Harness, RecordReader } from '../harnesses/harness.js'
import { pi } from '../harnesses/pi.js'
import { asFields } from '../json.js'
import { Tally } from '../tally.js'
import { type TranscriptSource, utf8Of } from './bytes.js'
import { readProviderFile } from './provider-file.js'
import { type Row, RowSplitter } from './rows.js'

const HARNESSES: readonly Harness[] = [claudeCode, codex, dsh, pi, foldbackLog]

/** The formats that `readTranscript` reads. */
export const transcriptFormats: readonly string[] = [...Object.keys(codecs), ...HARNESSES.map(({ format }) => format)]

export interface ReadTranscriptOptions extends Abortable {
  /** One of `transcriptFormats`. By default the content decides. */
  readonly from?: string | undefined
  /** What errors call the source, such as its path. */
  readonly name?: string | undefined
}

/** Holds records until one shows which harness wrote them. If none does, they are a provider's messages. */
class FormatDetector {
  readonly #held: Row[] = []
  #reader: RecordReader | undefined

  constructor(
    private readonly from: string | undefined,
    private readonly tally: Tally,
  ) {}

  add(row: Row): void {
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

  finish(): Transcript | LogExport {
    const named = HARNESSES.find(({ format }) => format === this.from)
    if (named && !this.#reader) this.#begin(named)
    if (this.#reader) return this.#reader.finish()
    const values = this.#held.splice(0).map(({ value }) => value)
    return readProviderFile(values, this.from as CodecName | undefined, this.tally)
  }

  #begin(harness: Harness): void {
    this.#reader = harness.reader(this.tally)
    for (const row of this.#held.splice(0)) this.add(row)
  }
}

function isEmpty(read: Transcript | LogExport): boolean {
  return 'events' in read ? read.events.length === 0 : !read.entries.some(({ kind }) => kind === 'message')
}

async function read(
  source: TranscriptSource,
  { from, signal }: ReadTranscriptOptions,
): Promise<Transcript | LogExport> {
  const tally = new Tally()
  const detector = new FormatDetector(from, tally)
  let lists = 0
  const splitter = new RowSplitter(tally, ({ value, line }) => {
    if (isFields(value)) detector.add({ value, line })
    else if (++lists > 1) throw badInput(`line ${line}: a second list begins here; put one conversation in a file`)
    else for (const item of value as unknown[]) detector.add({ value: item, line })
  })
  for await (const chunk of utf8Of(source, tally, signal)) splitter.push(chunk)
  splitter.end()
  const result = detector.finish()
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
  try {
    return await read(source, options)
  } catch (error) {
    throw hasCode(error, 'bad-input') ? badInput(`${name}: ${error.message.replace(/\s+/g, ' ')}`) : error
  }
}
