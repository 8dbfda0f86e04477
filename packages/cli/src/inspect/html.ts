import { createHash } from 'node:crypto'
import { pacer } from '#core'
import embedded from '../embedded.cjs'
import type { Report } from './report.js'

const PIECE_CHARS = 2 ** 16

function allowed(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`
}

/** A report as JSON with no `<`. It comes in pieces, so that a long session needs no long string and no long pause. */
export async function* reportJson({ entries, headers, frames, changes, ...rest }: Report): AsyncIterable<string> {
  const json = (value: unknown): string => JSON.stringify(value).replaceAll('<', '\\u003c')
  const pace = pacer()
  let piece = json(rest).slice(0, -1)
  for (const [name, list] of Object.entries({ entries, headers, frames, changes })) {
    piece += `,"${name}":[`
    for (const [index, item] of list.entries()) {
      piece += (index > 0 ? ',' : '') + json(item)
      if (piece.length < PIECE_CHARS) continue
      yield piece
      piece = ''
      await pace()
    }
    piece += ']'
  }
  yield `${piece}}`
}

/**
 * With a report, one file that needs no network. Without, the live page, which asks its own server for reports.
 * A session's text reaches either only as JSON, and the page puts that in text nodes. Should that ever fail, the
 * policy still lets nothing run or load but our own script and style.
 */
export async function* pageHtml(report?: Report): AsyncIterable<string> {
  const [script, style] = embedded.page()
  const policy = [
    "default-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    'img-src data:',
    `script-src ${allowed(script)}`,
    `style-src ${allowed(style)}`,
    ...(report ? [] : ["connect-src 'self'"]),
  ]
  yield `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join('; ')}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Foldback</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<div id="page"></div>
`
  if (report) {
    yield '<script type="application/json" id="report">'
    yield* reportJson(report)
    yield '</script>\n'
  }
  yield `<script>${script}</script>
</body>
</html>
`
}
