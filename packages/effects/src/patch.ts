import type { FileEffect } from '#core'

const SECTION = /^\*\*\* (Add|Update|Delete) File: (.+)$/m

/** The effects of a patch in the format of Codex's `apply_patch`. */
export function patchEffects(patch: string): FileEffect[] {
  const [, ...parts] = patch.split(SECTION)
  const effects: FileEffect[] = []
  for (let index = 0; index < parts.length; index += 3) {
    const [action, name = '', body = ''] = parts.slice(index, index + 3)
    const path = name.trim()
    const movedTo = /^\*\*\* Move to: (.+)$/m.exec(body)?.[1]?.trim()
    const removed = Array.from(body.matchAll(/^-(.*)$/gm), ([, line = '']) => line)
    if (action !== 'Update') effects.push({ kind: action === 'Add' ? 'write' : 'delete', path })
    else if (movedTo) effects.push({ kind: 'delete', path }, { kind: 'edit', path: movedTo })
    else effects.push({ kind: 'edit', path, removed })
  }
  return effects
}
