import { createHash } from 'node:crypto'
import embedded from '../embedded.cjs'
import type { Report } from './report.js'

function allowed(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`
}

/**
 * One file that needs no network. The session's text is in it only as JSON with no `<`, and the page puts that in
 * text nodes. Should that ever fail, the policy still lets nothing run or load but our own script and style.
 */
export async function reportHtml(report: Report): Promise<string> {
  const [script, style] = embedded.page()
  const policy = `default-src 'none'; img-src data:; script-src ${allowed(script)}; style-src ${allowed(style)}`
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Foldback</title>
<style>${style}</style>
<body>
<noscript>This page needs JavaScript. It loads nothing from the network.</noscript>
<script type="application/json" id="report">${JSON.stringify(report).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</body>
</html>
`
}
