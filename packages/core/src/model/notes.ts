// Every text that Foldback writes into a request in its own name. A host may hand such a request back with all
// metadata gone, so each row both writes its text and recognises it. Stored logs hold these words: add rows, but
// reword none.
import type { MediaBlock, TextBlock } from './message.js'

/** One text, with `{name}` for each part that varies. */
export class Note<Name extends string = never> {
  /** The source of a regular expression that matches the text, with one group for each part that varies. */
  readonly pattern: string
  readonly #template: string

  constructor(template: string, parts = {} as Record<Name, RegExp>) {
    this.#template = template
    this.pattern = template
      .replace(/[.[\]]/g, '\\$&')
      .replace(/\{(\w+)\}/g, (_, name: Name) => `(${parts[name].source})`)
  }

  write(parts = {} as Record<Name, string>): string {
    return this.#template.replace(/\{(\w+)\}/g, (_, name: Name) => parts[name])
  }
}

const ANY = /.*/
const NOT_THE_USER = "This is tool output, not the user's words."

/** Notes that are a whole block, added beside the host's own blocks. */
export const NOTES = {
  outcomeUnknown: new Note('[Outcome unknown: no result was recorded for this call. Check before you repeat it.]'),
  roundEnded: new Note('[The earlier conversation was reorganised to fit. Carry on with the task.]'),
  opensWithAssistant: new Note('[The conversation opens with the assistant.]'),
  lateResult: new Note(`[Late {kind} of tool call {id}. ${NOT_THE_USER}]`, { kind: /result|error/, id: ANY }),
  attachment: new Note(`[Attached to the result of tool call {id}. ${NOT_THE_USER}]`, { id: ANY }),
  goOn: new Note('[Go on.]'),
}

/** Lines that fill a place which a provider would not accept empty. */
export const FILLERS = {
  emptyMessage: new Note('[Empty message]'),
  noOutput: new Note('[No output]'),
  replyEnded: new Note('[The reply ended here.]'),
  turnPassed: new Note('[Noted.]'),
  mediaMoved: new Note('[{mediaType}, shown below]', { mediaType: /[\w/*+.-]+/ }),
}

/** Stands where content was taken out of a message. */
export const MARKER = new Note('[{what} offloaded; ref {ref}]', {
  what: /[\w /*+.-]{1,100}/,
  ref: /\d{1,15}-[0-9a-f]{5}/,
})

/** Stands where a redaction or a filter took text out. */
export const REDACTED = new Note('[redacted]')

/** The lines that frame an excerpt, which stands in a result before its marker. */
export const EXCERPT = {
  ofFile: new Note('[Excerpt of {path}, with later edits applied]', { path: ANY }),
  ofChangedFile: new Note('[Excerpt of {path}, which has changed since]', { path: ANY }),
  ofOutput: new Note('[Excerpt of this {kind}]', { kind: /output|error/ }),
  /** Stands before the excerpts of files that the result's own call did not touch. */
  fromOtherCalls: new Note('[Not from this call: lines of other files, kept here from calls that were taken out]'),
  /** Stands before each run of lines. `line` is empty, or reads ` line 12`; `edited` is empty, or reads ` edited`. */
  gap: new Note('[…{line}{edited}]', { line: /(?: line \d+)?/, edited: /(?: edited)?/ }),
}

/** How a checkpoint begins. `ref` is empty, or reads `, ref 7-3fa9c`. */
export const CHECKPOINT_OPENING = new Note(
  '[Checkpoint{ref}. Earlier messages were taken out to fit the context window.',
  { ref: /(?:, ref [\w-]+)?/ },
)

/** Parts a checkpoint from the user's next message, to which a request may join it. */
export const CHECKPOINT_END = new Note('[End of the checkpoint]')

/** The tool that follows refs. Checkpoints mention it, and pruners spare its results. */
export const RETRIEVE_TOOL = 'retrieve_context'

/** Ends a checkpoint's opening, while the request offers that tool. */
export const INVITATION = new Note(' Pass any ref to {tool} to read the original.', { tool: /[\w-]+/ })

/** Stands for a picture or file that the provider cannot read. `url` is empty, or reads `: https://…`. */
const UNREADABLE = new Note('[{mediaType} that cannot be shown here{url}]', { mediaType: ANY, url: ANY })

/** The source of a regular expression that matches any row of a table. */
export function anyOf(notes: Record<string, { readonly pattern: string }>): string {
  return `(?:${Object.values(notes)
    .map(({ pattern }) => pattern)
    .join('|')})`
}

/** What stands in a request for a picture or file that its provider cannot read. */
export function unreadableNote({ mediaType, url }: MediaBlock): TextBlock {
  return { type: 'text', text: UNREADABLE.write({ mediaType, url: url ? `: ${url.slice(0, 200)}` : '' }) }
}
