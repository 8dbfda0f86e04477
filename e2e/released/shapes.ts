// Describes the public types of a built package as plain data, with the help of TypeScript's own checker.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import {
  API,
  ModuleKind,
  type Project,
  ScriptTarget,
  type Signature,
  SignatureKind,
  SymbolFlags,
  type Symbol as TsSymbol,
  type Type,
  TypeFlags,
} from 'typescript/sync'

/** The members of a union, joined by {@link OR}. Each is a primitive, a literal, or the `Name#1` of an entry. */
export type Shape = string
/**
 * What a type is made of. The keys are `.field`, `[]` for an index, `<0>` for a type argument, `call` and `new` for
 * signatures, and within a signature `(0)` for a parameter and `()` for the result. An optional part ends in `?`.
 */
export type Parts = Record<string, Shape>
/** An entry for each import path, and for each object type that can be reached from one. */
export type Shapes = Record<string, Parts>

export const OR = ' | '

const OPTIONS = {
  strict: true,
  module: ModuleKind.NodeNext,
  target: ScriptTarget.ESNext,
  types: ['node'],
  skipLibCheck: true,
}

function isDeclaredIn(symbol: TsSymbol | undefined, path: RegExp): boolean {
  return path.test(symbol?.declarations[0]?.path ?? '')
}

class Describer {
  readonly shapes: Shapes = {}
  readonly #ids = new Map<number, string>()
  readonly #idsByContent = new Map<string, string>()
  readonly #recursive = new Set<string>()
  #count = 0

  constructor(readonly project: Project) {}

  get checker() {
    return this.project.checker
  }

  module(file: string): Parts {
    const { checker } = this
    const parts: Parts = {}
    for (const symbol of checker.getExportsOfModule(checker.getSymbolOfSourceFile(file))) {
      const target = symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
      if (checker.getSymbolFlags(symbol, true) & SymbolFlags.Value) {
        parts[` ${symbol.name}`] = this.#shape(checker.getTypeOfSymbol(target))
      }
      if (target.flags & SymbolFlags.Type) {
        parts[` type ${symbol.name}`] = this.#shape(checker.getDeclaredTypeOfSymbol(target))
      }
    }
    return parts
  }

  #shape(type: Type, isOptional = false): Shape {
    const members = new Set(this.#members(type))
    if (isOptional) members.delete('undefined')
    // Beside `string`, literals are only hints, such as an SDK's list of models.
    const needed = [...members].filter((member) => !(members.has('string') && member.startsWith('"')))
    return needed.sort().join(OR)
  }

  /** A type parameter stands for its constraint. */
  #members(type: Type): string[] {
    if (type.isErrorType()) throw new Error('a type in the declarations does not resolve; run npm run build')
    const alias = type.getAliasSymbol()
    if (isDeclaredIn(alias, /node_modules\/(?!zod|@?typescript)/)) return [`@${alias.name}`]
    const isText = type.isIntersectionType() && type.getTypes().some(({ flags }) => flags & TypeFlags.StringLike)
    if (isText) return ['string']
    if (type.isUnionType()) return type.getTypes().flatMap((member) => this.#members(member))
    if (type.isObjectType() || type.isIntersectionType()) return [this.#object(type)]
    if (!(type.flags & TypeFlags.Instantiable) || type.isTemplateLiteralType()) return [this.checker.typeToString(type)]
    const constraint = this.checker.getBaseConstraintOfType(type)
    return constraint && constraint.id !== type.id ? this.#members(constraint) : ['unknown']
  }

  #object(type: Type): string {
    const known = this.#ids.get(type.id)
    if (known) {
      if (!this.shapes[known]) this.#recursive.add(known)
      return known
    }
    const [name, parts] = this.#nameAndParts(type)
    const id = this.#entry(name, (provisional) => {
      this.#ids.set(type.id, provisional)
      return parts()
    })
    this.#ids.set(type.id, id)
    return id
  }

  /** Equal types share one entry, since the declarations of zod schemas spell the same ones out many times. */
  #entry(name: string, describe: (id: string) => Parts): string {
    const id = `${name}#${++this.#count}`
    const parts = describe(id)
    const content = name + JSON.stringify(parts)
    const twin = this.#idsByContent.get(content)
    if (twin && !this.#recursive.has(id)) return twin
    this.#idsByContent.set(content, id)
    this.shapes[id] = parts
    return id
  }

  /** Another package's class or interface is not ours to hold: it is described by `@Name` and its type arguments. */
  #nameAndParts(type: Type): [string, () => Parts] {
    const input = this.#schemaInput(type)
    if (input) return ['@Schema', () => ({ '(input)': this.#shape(input) })]
    const symbol = type.getSymbol()
    const name = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface) ? symbol.name : ''
    if (!this.checker.isTupleType(type) && !(name && isDeclaredIn(symbol, /node_modules|\/lib\.[\w.]+$/))) {
      return [name, () => this.#parts(type, name)]
    }
    const args = type.isTypeReference() ? this.checker.getTypeArguments(type).filter((arg) => !arg.isThisType) : []
    return [`@${name}`, () => Object.fromEntries(args.map((arg, index) => [`<${index}>`, this.#shape(arg)]))]
  }

  #schemaInput(type: Type): Type | undefined {
    const internals = this.checker.getTypeOfPropertyOfType(type, '_zod')
    return internals && this.checker.getTypeOfPropertyOfType(internals, 'input')
  }

  #parts(type: Type, name: string): Parts {
    const { checker } = this
    const parts: Parts = {}
    // Only the context calls a released plugin's `start`, with parsed options, to which a new default adds a field.
    const options = name === 'Plugin' && checker.getTypeOfPropertyOfType(type, 'options')
    const isReleasedPlugin = options && this.#schemaInput(options)?.flags & ~TypeFlags.Unknown
    for (const field of type.getProperties()) {
      const isInherited = isDeclaredIn(field, /@types\/node|\/lib\.[\w.]+$/)
      if (isInherited || /^(?:#|__[#@]|prototype$)/.test(field.name) || (isReleasedPlugin && field.name === 'start'))
        continue
      const isOptional = Boolean(field.flags & SymbolFlags.Optional)
      parts[`.${field.name}${isOptional ? '?' : ''}`] = this.#shape(checker.getTypeOfSymbol(field), isOptional)
    }
    for (const { valueType } of type.getIndexInfos()) parts['[]?'] = this.#shape(valueType, true)
    for (const [key, kind] of Object.entries({ call: SignatureKind.Call, new: SignatureKind.Construct })) {
      const overloads = checker.getSignaturesOfType(type, kind).map((signature) => this.#signature(signature))
      if (overloads.length > 0) parts[key] = overloads.join(OR)
    }
    return parts
  }

  #signature(signature: Signature): string {
    return this.#entry('', () => {
      const parameters = signature.getParameters().map((parameter, index) => {
        const isOptional = Boolean(parameter.valueDeclaration?.resolve(this.project)?.questionToken)
        return [`(${index})${isOptional ? '?' : ''}`, this.#shape(this.checker.getTypeOfSymbol(parameter), isOptional)]
      })
      return { ...Object.fromEntries(parameters), '()': this.#shape(signature.getReturnType()) }
    })
  }
}

/** The types behind every import path of the built package in `root`. */
export function shapesOf(root: string): Shapes {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const files = Object.entries<string>(exports)
    .filter(([, file]) => file.endsWith('.js'))
    .map(([subpath, file]) => [name + subpath.slice(1), join(root, file.replace(/js$/, 'd.ts'))])
  const api = new API({ cwd: root })
  try {
    const program = api.createProgram(
      files.map(([, file]) => file),
      OPTIONS,
    )
    const describer = new Describer(program.getProject())
    const modules = files.map(([path, file]) => [path, describer.module(file)])
    return { ...Object.fromEntries(modules), ...describer.shapes }
  } finally {
    api.close()
  }
}
