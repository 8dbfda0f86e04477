import type { Abortable, Checkpoint, CompactionResult, CompactOptions, Preview, Previews, Session } from '#core'
import { atOnce, FoldbackError, messageOf, nodesInSpan, refTo } from '#core'
import { stepsCovered } from '../deciding/drafts.js'
import { consideredSteps, sizeAfter, sizeNow } from '../deciding/pass-input.js'
import type { Range } from '../deciding/range.js'
import { untrimmed } from '../keeping/serve-rules.js'
import { originsOf } from '../shared/steps.js'
import { summaryFailed } from '../summarizing/calls.js'
import { checkpointOf } from '../summarizing/checkpoint.js'
import { logDraft, type SummaryJob, summarizeRange } from '../summarizing/summarize-range.js'
import type { Dependencies } from './dependencies.js'
import { summarized } from './pass.js'
import { planWithPauses } from './planning.js'

/** A preview has no bracket whose end would say why it failed, so it logs that itself. */
async function writeCheckpoint(job: SummaryJob, range: Range): Promise<Checkpoint> {
  const { session, input, summarizer, signal } = job
  try {
    const summary = await summarizeRange(job, range)
    return atOnce(checkpointOf(input, range, summary, refTo(input.state.head, summary)))
  } catch (error) {
    if (!summarizer.free) await session.append(summaryFailed(messageOf(error)), { signal })
    throw error
  }
}

/** A preview is a draft that also records what would leave the surface. */
export class DraftPreviews implements Previews {
  readonly #deps: Dependencies

  constructor(deps: Dependencies) {
    this.#deps = deps
  }

  async create(session: Session, { focus, signal }: CompactOptions = {}): Promise<Preview | undefined> {
    await session.recover({ signal })
    // Applying makes only the change that was shown, so nothing is pruned or trimmed.
    const now = this.#deps.passInput(session.state, { trigger: 'manual' }, { focus })
    const input = { ...now, pruners: [], keepRules: now.keepRules.map(untrimmed) }
    const plan = await planWithPauses(input)
    if (plan.kind !== 'summarize') return undefined
    const { range } = plan
    const { nodes } = input.state
    const job = { session, input, purpose: 'preview' as const, summarizer: this.#deps.summarizer(), signal }
    const checkpoint = await writeCheckpoint(job, range)
    const { summary } = checkpoint
    const goes = nodesInSpan(nodes, checkpoint.span).shadowed
    const shadows = goes.map(({ origin }) => origin)
    const id = await logDraft(job, { ...summary, purpose: 'preview', covers: originsOf(range.steps), shadows })
    const going = new Set(goes)
    const tokens = { before: sizeNow(input), after: sizeAfter(input, { checkpoint }) }
    return { id, summary: summary.text, goes, stays: nodes.filter((node) => !going.has(node)), tokens }
  }

  async apply(session: Session, id: string, { signal }: Abortable = {}): Promise<CompactionResult> {
    await session.recover({ signal })
    const input = this.#deps.passInput(session.state, { trigger: 'manual' })
    const { state } = input
    const all = consideredSteps(input, state)
    const draft = state.drafts.find((candidate) => candidate.id === id)
    const steps = all.slice(0, draft ? Math.max(0, stepsCovered(draft, all)) : 0)
    const shadows = new Set(draft?.shadows)
    if (steps.length === 0 || shadows.size === 0 || state.pins.some((pin) => shadows.has(pin))) {
      const what = `preview ${id} is unknown, or the history of session "${session.id}" has changed since`
      throw new FoldbackError('history-changed', `${what}; make a new preview`)
    }
    const range = { steps, kept: steps.filter(({ first }) => !shadows.has(first.origin)), draft }
    const job = { session, input, purpose: 'preview' as const, summarizer: this.#deps.summarizer() }
    const result = await session.compact({ trigger: 'manual', planned: state, signal }, ({ ref }) =>
      summarized(job, range, [], ref),
    )
    if (result.outcome === 'committed') return result
    throw new FoldbackError(
      result.code === 'busy' ? 'compaction-busy' : 'history-changed',
      `preview ${id} was not applied to session "${session.id}": ${result.reason}`,
    )
  }
}
