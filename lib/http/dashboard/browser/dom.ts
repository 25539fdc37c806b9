export type Child = Node | string | number | false | undefined | Child[]

interface Properties {
  /** Tells `patch` which element this one succeeds. */
  key?: string
  onclick?: () => void
  [attribute: string]: string | number | boolean | undefined | (() => void)
}

function nodesOf(child: Child): Node[] {
  if (Array.isArray(child)) return child.flatMap(nodesOf)
  if (child === false || child === undefined || child === '') return []
  return [child instanceof Node ? child : new Text(String(child))]
}

/** Makes an element. A string among its children is always text. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  { key, onclick, ...attributes }: Properties = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag)
  if (key !== undefined) element.dataset.key = key
  element.onclick = onclick ?? null
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value))
  element.append(...nodesOf(children))
  return element
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const element = document.getElementById(id)
  if (!(element instanceof type)) throw new Error(`The page has no #${id}`)
  return element
}

function identified(nodes: Node[]): Map<string, Node> {
  return new Map(
    nodes.map((node, index) => {
      const key = node instanceof HTMLElement ? node.dataset.key : undefined
      return [`${node.nodeName} ${key === undefined ? index : `key ${key}`}`, node]
    }),
  )
}

function update(node: Node, model: Node): void {
  if (!(node instanceof HTMLElement && model instanceof HTMLElement)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue
    return
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name)
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value)
  node.onclick = model.onclick
  patch(node, [...model.childNodes])
}

/** Changes only what differs, so that a refresh leaves the focus, the selection and the scroll position alone. */
export function patch(parent: Element, content: Child): void {
  const [present, wanted] = [identified([...parent.childNodes]), identified(nodesOf(content))]
  for (const [identity, node] of present) if (!wanted.has(identity)) parent.removeChild(node)
  let place: Node | null = parent.firstChild
  for (const [identity, model] of wanted) {
    const node = present.get(identity) ?? model
    if (node !== model) update(node, model)
    if (node === place) place = node.nextSibling
    else parent.insertBefore(node, place)
  }
}
