import type { SessionState } from '#core'
import { nearestCodec } from '#formats'

/** The codec that `--to` names, or else the one nearest to what the session was recorded in. */
export function outputCodec(to: string | undefined, { header, nodes }: SessionState): ReturnType<typeof nearestCodec> {
  const lastReply = nodes.findLast(({ message }) => message.native)?.message
  return nearestCodec(to ?? header.format ?? lastReply?.native?.format ?? 'openai-chat')
}
