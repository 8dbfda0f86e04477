// Programs that make a file or a folder without telling what it holds.

/** The words that are no options. `valued` matches the options that take the next word. */
export function operands(words: readonly string[], valued?: RegExp): string[] {
  return words.filter((word, at) => word !== '' && !word.startsWith('-') && !valued?.test(words[at - 1] ?? ''))
}

export function valuesOf(words: readonly string[], option: RegExp): string[] {
  return words.filter((_, at) => option.test(words[at - 1] ?? ''))
}

function cloned(words: readonly string[]): string[] {
  const valued = /^(?:-[bcjou]|--(?:branch|config|depth|filter|jobs|origin|reference|shallow-since|template))$/
  const [source = '', folder = source.replace(/(?:\/?\.git)?\/?$/, '').replace(/.*[/:]/, '')] = operands(words, valued)
  return [folder]
}

/** How a command opens, and the paths that it makes, given the words after that. */
const MAKERS: readonly (readonly [RegExp, (words: readonly string[]) => string[]])[] = [
  [/^mkdir /, (words) => operands(words, /^-m$/)],
  [/^touch /, (words) => operands(words, /^-[drt]$/)],
  [/^(?:ln|rsync|scp) /, (words) => operands(words).slice(-1)],
  [/^(?:git|gh repo) clone /, cloned],
  [/^git (?:init|worktree add) /, (words) => operands(words, /^-[bB]$/).slice(0, 1)],
  [/^git (?:restore(?!.* --staged)|checkout(?: \S+)? --) /, (words) => operands(words, /^(?:-s|--source)$/)],
  [/^(?:python[\d.]* -m venv|virtualenv|uv venv) /, (words) => operands(words, /^(?:-p|--python)$/).slice(0, 1)],
  [/^(?:curl|gcc|g\+\+|cc|clang|go build) /, (words) => valuesOf(words, /^(?:-[a-zA-Z]*o|--output)$/)],
  [/^wget /, (words) => valuesOf(words, /^-[a-z]*[OP]$/)],
  [/^unzip /, (words) => valuesOf(words, /^-d$/)],
  [/^cmake /, (words) => valuesOf(words, /^-B$/)],
  [/^(?:npm|pnpm) (?:install|i|ci) (?!.*(?:-g|--global|--prefix) )/, () => ['node_modules']],
]

export function madeBy(words: readonly string[]): string[] {
  const line = `${words.join(' ')} `
  return MAKERS.flatMap(([opening, pathsIn]) => {
    const name = opening.exec(line)?.[0]
    return name ? pathsIn(words.slice(name.split(' ').length - 1)).filter(Boolean) : []
  })
}
