// Which tools a piece of JavaScript calls, and with what, as far as its text tells. Nothing is run.
import { type AnyNode, type Program, parse } from 'acorn'
import { simple } from 'acorn-walk'

export interface InnerCall {
  readonly name: string
  /** Its first argument. A value that only the running script knows is undefined. */
  readonly input: unknown
}

/** Stands in a text for a part that only the running script knows. No path can hold it. */
const UNKNOWN = '\0'
/** Constants that double one another would otherwise fill the memory. */
const MAX_TEXT = 1_000_000

type Constants = ReadonlyMap<string, unknown>

function joined(parts: readonly unknown[], separator = ''): string | undefined {
  const texts = parts.map((part) => (typeof part === 'string' || typeof part === 'number' ? String(part) : UNKNOWN))
  const length = texts.reduce((sum, text) => sum + text.length + separator.length, 0)
  return length > MAX_TEXT ? undefined : texts.join(separator)
}

/** `object.name`, as its two parts. */
function memberOf(node: AnyNode): { object: AnyNode; name: string } | undefined {
  if (node.type !== 'MemberExpression') return undefined
  const name = keyOf(node.property, node.computed)
  return name === undefined ? undefined : { object: node.object, name }
}

function keyOf(key: AnyNode, computed: boolean): string | undefined {
  if (key.type === 'Literal') return String(key.value)
  return key.type === 'Identifier' && !computed ? key.name : undefined
}

function evaluate(node: AnyNode | null | undefined, constants: Constants): unknown {
  const of = (inner: AnyNode | null | undefined) => evaluate(inner, constants)
  switch (node?.type) {
    case 'Literal':
      return node.value
    case 'Identifier':
      return constants.get(node.name)
    case 'ArrayExpression':
      return node.elements.map(of)
    case 'ObjectExpression':
      return Object.fromEntries(
        node.properties.flatMap((it) => (it.type === 'Property' ? [[keyOf(it.key, it.computed), of(it.value)]] : [])),
      )
    case 'BinaryExpression': {
      const sides = [of(node.left), of(node.right)]
      return node.operator === '+' && sides.some((side) => typeof side === 'string') ? joined(sides) : undefined
    }
    case 'TemplateLiteral':
    case 'TaggedTemplateExpression': {
      const tagged = node.type === 'TaggedTemplateExpression'
      if (tagged && memberOf(node.tag)?.name !== 'raw') return undefined
      const { quasis, expressions } = tagged ? node.quasi : node
      return joined(
        quasis.flatMap(({ value, tail }, at) => [tagged ? value.raw : value.cooked, tail ? '' : of(expressions[at])]),
      )
    }
    case 'CallExpression': {
      const method = memberOf(node.callee)
      const list = method?.name === 'join' && of(method.object)
      const separator = node.arguments.length > 0 ? of(node.arguments[0]) : ','
      return Array.isArray(list) && typeof separator === 'string' ? joined(list, separator) : undefined
    }
    default:
      return undefined
  }
}

function callsIn(program: Program): InnerCall[] {
  const constants = new Map<string, unknown>()
  const calls: InnerCall[] = []
  simple(program, {
    VariableDeclarator({ id, init }) {
      if (id.type === 'Identifier') constants.set(id.name, evaluate(init, constants))
    },
    AssignmentExpression({ left, operator, right }) {
      if (left.type !== 'Identifier') return
      const value = evaluate(right, constants)
      const appended = operator === '+=' ? joined([constants.get(left.name), value]) : undefined
      constants.set(left.name, operator === '=' ? value : appended)
    },
    CallExpression({ callee, arguments: [first] }) {
      const method = memberOf(callee)
      if (method?.object.type === 'Identifier' && method.object.name === 'tools')
        calls.push({ name: method.name, input: evaluate(first, constants) })
    },
  })
  return calls
}

/** The calls of the form `tools.name(input)`, in order. Empty for a text that is not JavaScript. */
export function innerCalls(source: string): InnerCall[] {
  if (!source.includes('tools')) return []
  try {
    return callsIn(
      parse(source, { ecmaVersion: 'latest', allowAwaitOutsideFunction: true, allowReturnOutsideFunction: true }),
    )
  } catch {
    // A syntax error, or nesting deeper than the stack.
    return []
  }
}

/** A command as we show it: an ellipsis stands for each part that the script computed. */
export function withUnknownsShown(text: string): string {
  return text.replaceAll(UNKNOWN, '…')
}
