import type { FileEffect } from '#core'

const SECTION = /^\*\*\* (Add|Update|Delete) File: (.+)$/m

/** One file's part of a patch. */
export function patchSections(patch: string): { action: string; path: string; body: string }[] {
  const [, ...parts] = patch.split(SECTION)
  return Array.from({ length: parts.length / 3 }, (_, index) => {
    const [action = '', path = '', body = ''] = parts.slice(3 * index, 3 * index + 3)
    return { action, path: path.trim(), body }
  })
}

/** The effects of a patch in the format of Codex's `apply_patch`. */
export function patchEffects(patch: string): FileEffect[] {
  const effects: FileEffect[] = []
  for (const { action, path, body } of patchSections(patch)) {
    const movedTo = /^\*\*\* Move to: (.+)$/m.exec(body)?.[1]?.trim()
    const removed = Array.from(body.matchAll(/^-(.*)$/gm), ([, line = '']) => line)
    if (action !== 'Update') effects.push({ kind: action === 'Add' ? 'write' : 'delete', path })
    else if (movedTo) effects.push({ kind: 'delete', path }, { kind: 'edit', path: movedTo })
    else effects.push({ kind: 'edit', path, removed })
  }
  return effects
}
