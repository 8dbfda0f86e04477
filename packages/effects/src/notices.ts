// The messages in which a harness tells that a job or a sub-agent has ended.
import { type Message, originalText } from '#core'

export interface Ending {
  /** What the work was called when it began. */
  readonly handle: string
  readonly report: string
  /** Set if the report is a sub-agent's answer, and not only word that it has ended. */
  readonly isAnswer: boolean
}

/** Claude Code may put a warning or a reminder's tag in front. */
const NOTICE =
  /^\s*(?:<system-reminder>\s*)?(?:\[SYSTEM NOTIFICATION\b[\s\S]{0,1500}?)?<(?:task-notification|subagent_notification)>/
/** How the text of Codex's `agent_message` opens if it is a sub-agent's last. */
const FINAL_ANSWER = /^Message Type: FINAL_ANSWER\n(?:[\s\S]{0,500}?Payload:\n)?/

function inText(text: string): Ending[] {
  if (!NOTICE.test(text)) return []
  return text.split(/(?=<(?:task-notification|subagent_notification)>)/).flatMap((notice) => {
    const answer = /<result>([\s\S]*)/.exec(notice)?.[1]?.split('</result>')[0]
    const summary = /<summary>(.*)<\/summary>/.exec(notice)?.[1]
    const report = [summary, answer].filter(Boolean).join(': ') || notice
    const handles = notice.matchAll(/(?:<task-id>|"agent_(?:id|path)":")([\w/-]+)/g)
    return Array.from(handles, ([, handle = '']) => ({ handle, report, isAnswer: Boolean(answer) }))
  })
}

function inItem(item: unknown): Ending[] {
  const { type, author, content } = Object(item)
  if (type !== 'agent_message' || !Array.isArray(content)) return []
  const text = content.map((part) => part?.text ?? '').join('')
  if (!FINAL_ANSWER.test(text)) return []
  return [{ handle: String(author), report: text.replace(FINAL_ANSWER, ''), isAnswer: true }]
}

function inBlock(block: Message['blocks'][number]): Ending[] {
  if (block.type === 'text') return inText(originalText(block))
  return block.type === 'opaque' ? inItem(block.value) : []
}

/** The work whose end a harness's message announces, with what it says of it. */
export function endedIn({ blocks }: Message): Ending[] {
  return [...blocks].flatMap(inBlock)
}

/** Whether a message tells only of work that has ended. It then lays nothing down, in whatever role it comes. */
export function isNotice({ blocks }: Message): boolean {
  return blocks.length > 0 && blocks.every((block) => inBlock(block).length > 0)
}
