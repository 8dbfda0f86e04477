type Attributes = Readonly<Record<string, string | number>>
/** A string becomes a text node. Nothing on this page is ever parsed as markup. */
export type Child = Node | string | false | undefined

function filled<E extends Element>(element: E, attributes: Attributes, children: readonly Child[]): E {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  for (const child of children) if (child) element.append(child)
  return element
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  children: readonly Child[] = [],
): HTMLElementTagNameMap[Tag] {
  return filled(document.createElement(tag), attributes, children)
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  children: readonly Child[] = [],
): SVGElementTagNameMap[Tag] {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)
}

export function button(label: string, act: () => void): HTMLButtonElement {
  const element = html('button', { type: 'button' }, [label])
  element.addEventListener('click', act)
  return element
}

/** Its content is made when it is first opened, so that a long session opens at once. */
export function disclosure(
  attributes: Attributes,
  summary: readonly Child[],
  content: () => readonly Child[],
): HTMLDetailsElement {
  const element = html('details', attributes, [html('summary', {}, summary)])
  element.addEventListener('toggle', () => element.append(html('div', { class: 'content' }, content())), { once: true })
  return element
}

const numbers = new Intl.NumberFormat('en-US')

export function figure(value: number): string {
  return numbers.format(Math.round(value))
}
