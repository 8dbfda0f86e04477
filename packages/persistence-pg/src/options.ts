import { z } from 'zod'

const ms = z
  .int()
  .nonnegative()
  .max(2 ** 31 - 1)

const HOST = /(\[[\w:.%]+\]|[^/?#@:,[\]]*)(:\d+)?/.source
/** Strict about ports and a late `@`: either means a stray piece of a password, which errors would show as the host. */
const URL_SHAPE = new RegExp(`^postgres(ql)?://([^/?#]*@)?${HOST}(,${HOST})*([/?][^@#]*)?$`)

export const optionsSchema = z
  .strictObject({
    /** A Postgres server, or several: `postgres://user:password@host:5432/database`. */
    url: z
      .string()
      .regex(URL_SHAPE, 'it must read postgres://user:password@host:port/database, with / ? # and @ percent-encoded')
      .optional(),
    /** The folder of the embedded database. With neither this nor `url`, it is `.foldback`. */
    folder: z
      .string()
      .min(1, 'it is empty')
      .refine((folder) => !/:\/\/|\bpassword=/.test(folder), 'it names a server; only postgres:// URLs can do that')
      .optional(),
    schema: z
      .string()
      .regex(/^(?!pg_)[a-z_][a-z0-9_]{0,62}$/, 'it takes up to 63 of a-z, 0-9 and _, with no digit or pg_ in front')
      .default('foldback'),
    /** How often followers look for events of which no notification told them. */
    pollMs: ms.positive().default(1000),

    /** Server: the most connections for queries. Following takes one more. */
    poolSize: z.int().positive().default(10),
    /** Server: for how long a failed statement is tried again. */
    retryMs: ms.default(10_000),
    /** Server: how long one try may go unanswered before its connection is given up. */
    timeoutMs: ms.positive().default(30_000),
    /** Server: whether to use prepared statements. By default, only if there is no pooler in between. */
    prepare: z.boolean().optional(),
    /** Server: whether to tell followers of new events with NOTIFY. Without it they only poll. */
    notify: z.boolean().default(true),

    /** Folder: lets go of it after this long without use, and takes it again when needed. By default it is kept. */
    holdMs: ms.optional(),
    /** Folder: how long to wait for another process to let go of it. */
    waitMs: ms.default(10_000),
    /** Folder: a process of its own holds it, so that others can use it meanwhile. That process ends when all have left. */
    shared: z.boolean().default(false),
  })
  .refine(({ url, folder }) => url === undefined || folder === undefined, 'give either url or folder, not both')

export type PostgresLogOptions = z.input<typeof optionsSchema>
export type Options = z.output<typeof optionsSchema>
