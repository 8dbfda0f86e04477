import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { z } from 'zod'
import { createProgram } from '../packages/cli/src/program.js'
import { ROOT } from './support/cli.js'

const { exports: subpaths } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const CLASSES = ['plugins/context', 'session/sessions', 'session/session', 'plugins/tools']

function declarations(path) {
  return readFileSync(join(ROOT, path.replace(/\.js$/, '.d.ts')), 'utf8').replace(/\/\*\*.*?\*\//gs, '')
}

/** Values and types alike, from the declarations that users compile against. */
function exportsOf(path) {
  return [...declarations(path).matchAll(/^export (?:(\*)|(type )?\{([^}]*)\}) from '(.*)'/gm)].flatMap(
    ([, all, type = '', names, from]) => {
      if (all) return from.startsWith('.') ? exportsOf(join(dirname(path), from)) : [`all of ${from}`]
      return names.split(',').flatMap((name) => (name.trim() ? [type + name.trim()] : []))
    },
  )
}

function optionsOf(plugin) {
  const { properties = {} } = z.toJSONSchema(plugin.options, { io: 'input', unrepresentable: 'any' })
  return Object.keys(properties)
}

function membersOf(file) {
  const [, name, body] = /^export declare class (\w+).*?\{$(.*?)^\}/ms.exec(declarations(`dist/core/src/${file}.js`))
  const members = [...body.matchAll(/^ {4}(?:readonly |get )?([\w$]+)[(<:]/gm)].map(([, member]) => member)
  return [`class ${name}`, members.filter((member) => member !== 'constructor')]
}

it('the public surface is the one in docs/api.txt', async () => {
  const sections = []
  for (const [subpath, path] of Object.entries(subpaths).filter(([, file]) => file.endsWith('.js'))) {
    sections.push([`foldback${subpath.slice(1)}`, exportsOf(path)])
    const values =
      subpath === '.'
        ? []
        : Object.values(await import(join(ROOT, path.replace('dist', 'packages').replace(/js$/, 'ts'))))
    for (const plugin of values.filter((value) => value.start && value.options))
      sections.push([`options of ${plugin.name}`, optionsOf(plugin)])
  }
  sections.push(...CLASSES.map(membersOf))
  sections.push([
    'error codes',
    /ErrorCode = (.*);/.exec(declarations('dist/core/src/model/errors.js'))[1].match(/[\w-]+/g),
  ])
  for (const command of createProgram().commands)
    sections.push([`$ foldback ${command.name()} ${command.usage()}`, command.options.map(({ flags }) => flags)])
  const listing = sections.map(([title, items]) => [title, ...items.toSorted().map((item) => `  ${item}`)].join('\n'))
  const preface =
    'What users may rely on in every later release. Add to it with `npx vitest run e2e/api -u`; remove nothing.'
  await expect(`${[preface, ...listing].join('\n\n')}\n`).toMatchFileSnapshot(join(ROOT, 'docs/api.txt'))
})
