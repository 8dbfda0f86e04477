import { finished } from 'node:stream/promises'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js'
import { z } from 'zod'
import { type ContentBlock, FoldbackError, hasCode, Queue, RETRIEVE_TOOL, textOf } from '#core'
import {
  type RetrieveInput,
  retrieve,
  retrieveInputSchema,
  StaleContext,
  staleInputSchema,
  withoutBlanks,
} from '#tools'
import { scopeOf, sharedDb, withContext } from '../context.js'
import type { DbFlags } from '../flags.js'
import { signal as interrupted } from '../interrupt.js'
import { Folders } from './folders.js'
import { type Recording, Recordings } from './recordings.js'

export interface ServerOptions extends DbFlags {
  readonly folders: readonly string[]
  readonly project: string
  readonly maxTokens: number
  readonly version: string
}

type Content = CallToolResult['content'][number]

const STALE_TOOL = 'stale_context'
const annotations = { readOnlyHint: true, openWorldHint: false }
const transcript = z
  .string()
  .optional()
  .describe("A transcript's path, or an archive's id. By default, this project's most recent transcript.")

function contentOf(block: ContentBlock): Content {
  if (block.type !== 'media') return { type: 'text', text: textOf({ blocks: [block] }).toWellFormed() }
  const { mediaType: mimeType, data, url } = block
  if (data === undefined || !z.base64().safeParse(data).success) {
    return { type: 'text', text: url ?? '[The transcript holds no valid data for it.]' }
  }
  if (mimeType.startsWith('image/')) return { type: 'image', mimeType, data }
  return { type: 'resource', resource: { uri: 'foldback:media', mimeType, blob: data } }
}

async function listStale(recordings: AsyncIterable<Recording>, input: object, signal: AbortSignal): Promise<Content[]> {
  for await (const { name, ctx, session, warnings } of recordings) {
    const call = { type: 'tool-call', id: 'mcp', name: STALE_TOOL, arguments: JSON.stringify(input) } as const
    const result = await ctx.tools.run(session, call, { signal })
    if (result.isError) throw new FoldbackError('bad-input', textOf(result))
    return [{ type: 'text', text: JSON.stringify({ transcript: name, ...JSON.parse(textOf(result)), warnings }) }]
  }
  return []
}

/** Retrieves from the transcript, or else from its archive, which may hold what the harness has since removed. */
async function readBack(
  recordings: AsyncIterable<Recording>,
  input: RetrieveInput,
  options: { tokens: number; signal: AbortSignal },
): Promise<Content[]> {
  const given = retrieveInputSchema.parse(withoutBlanks(input))
  let lastMiss: Content[] | FoldbackError = []
  const leftOut: Content[] = []
  for await (const { ctx, session, warnings = [] } of recordings) {
    if (warnings.length > 0)
      leftOut.push({ type: 'text', text: `Warnings about the transcript: ${warnings.join('; ')}` })
    try {
      // A transcript does not record which results the harness has cleared from its context, so all are searched.
      const page = await retrieve(session, given, {
        ...options,
        all: true,
        counter: ctx.tokenMeter.counter(session.state),
      })
      if (!page.noMatch) return page.blocks.map(contentOf)
      lastMiss = page.blocks.map(contentOf)
    } catch (error) {
      if (!hasCode(error, 'not-found')) throw error
      lastMiss = error
    }
  }
  if (lastMiss instanceof FoldbackError) throw lastMiss
  return [...lastMiss, ...leftOut]
}

/** The SDK checks the arguments, and turns what a tool throws into an error result. */
function createServer(recordings: Recordings, calls: Queue, { maxTokens, version }: ServerOptions): McpServer {
  const server = new McpServer({ name: 'foldback', version })
  server.registerTool(
    STALE_TOOL,
    {
      description:
        'Lists the tool results in this conversation that a later read, edit or run has outdated, with refs and ' +
        'sizes and without content. It cannot remove them.',
      inputSchema: staleInputSchema.extend({ transcript }),
      annotations,
    },
    async ({ transcript: name, ...input }, { signal }) => ({
      content: await calls.run(() => listStale(recordings.of(name || undefined, { signal }), input, signal), signal),
    }),
  )
  server.registerTool(
    RETRIEVE_TOOL,
    {
      description:
        'Reads back, exactly, any earlier message of this conversation, also from before a compaction. ' +
        'Give a ref or a tool call id to read it, a pattern to search the whole conversation, or both.',
      inputSchema: retrieveInputSchema.extend({ transcript }),
      annotations,
    },
    async ({ transcript: name, ...input }, { signal }) => ({
      content: await calls.run(
        () => readBack(recordings.of(name || undefined, { signal }), input, { tokens: maxTokens, signal }),
        signal,
      ),
    }),
  )
  return server
}

/** Serves on stdio until the client hangs up. */
export function serve(options: ServerOptions): Promise<void> {
  const { folders, project, db } = options
  return withContext({ db: 'memory' }, (scratch) =>
    withContext({ db: sharedDb(options) }, async (archives) => {
      for (const ctx of [scratch, archives]) await ctx.plugin(StaleContext)
      const calls = new Queue()
      const recordings = new Recordings({
        folders: new Folders(folders),
        project,
        db,
        scratch,
        archives: scopeOf(archives, options),
      })
      const server = createServer(recordings, calls, options)
      await server.connect(new StdioServerTransport())
      try {
        await finished(process.stdin, { signal: interrupted })
        // A client that pipes its requests in has closed stdin before they are answered.
        await calls.run(() => new Promise(setImmediate), interrupted)
      } finally {
        await server.close()
      }
    }),
  )
}
