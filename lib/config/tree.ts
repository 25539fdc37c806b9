import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  visit,
  type Alias,
  type Document,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
} from 'yaml'
import {
  Allowance,
  BeyondLimit,
  DEEPEST_NESTING,
  ODD_SPACE,
  parseYaml,
  QUOTE_IT,
  TOO_DEEP,
  YamlMistake,
  type LineAt,
} from './syntax.ts'

/** A value with its line. A scalar keeps its spelling, since only the schema can tell whether `0123` is a number. */
export type Tree = { line: number } & (
  { kind: 'scalar'; value: unknown; spelling: string } | { kind: 'list' | 'map'; children: Map<string, Tree> }
)

export type Path = PropertyKey[]

/** How one kind of file is read. */
export interface Dialect {
  values: Allowance
  characters: Allowance
  /** It may refuse the scalar. */
  valueOf(scalar: Scalar.Parsed, line: number): unknown
  /** A key may be repeated, and the last one counts. */
  repeats?: boolean
}

/** Copies what each alias stands for, within the dialect's allowances. */
class Expansion {
  constructor(
    private readonly anchored: Map<Alias, ParsedNode | undefined>,
    private readonly lineAt: LineAt,
    private readonly dialect: Dialect,
  ) {}

  expand(node: ParsedNode | null, line: number, depth: number): Tree {
    this.dialect.values.spend(1, () => line)
    if (depth > DEEPEST_NESTING) throw new BeyondLimit(line, `${TOO_DEEP}, or an alias contains itself`)
    if (isAlias(node)) {
      const target = this.anchored.get(node)
      if (!target)
        throw new YamlMistake(line, `a value starts with "*", but no anchor above has that name; ${QUOTE_IT}`)
      return this.expand(target, line, depth)
    }
    if (isMap(node)) return { kind: 'map', line, children: this.#entries(node, depth + 1) }
    if (isSeq(node)) {
      const items = node.items.map((item) => this.expand(item, this.lineAt(item.range[0]), depth + 1))
      return { kind: 'list', line, children: new Map(items.map((item, index) => [String(index), item])) }
    }
    const spelling = node?.source ?? ''
    this.dialect.characters.spend(spelling.length, () => line)
    return { kind: 'scalar', line, value: node && this.dialect.valueOf(node, line), spelling }
  }

  #entries(map: YAMLMap.Parsed, depth: number): Map<string, Tree> {
    const own = new Map<string, Tree>()
    const merged: Tree[] = []
    for (const { key, value } of map.items) {
      const line = this.lineAt(key.range[0])
      const name = isScalar(key) || isAlias(key) ? this.expand(key, line, depth) : undefined
      if (name?.kind !== 'scalar')
        throw new YamlMistake(line, 'expected text as a key; is a {{ template }} left unfilled?')
      // In `{token: a,b}` and `{token:a}` part of a value has become a key, so it must not be named.
      if (value === null) throw new YamlMistake(line, `expected a colon and a space after each key; ${QUOTE_IT}`)
      if (name.spelling === '__proto__') throw new YamlMistake(line, '__proto__ cannot be a key')
      const first = own.get(name.spelling)
      if (first && !this.dialect.repeats)
        throw new YamlMistake(line, `${name.spelling.slice(0, 64)} is already set on line ${first.line}`)
      const tree = this.expand(value, line, depth)
      if (isScalar(key) && key.type === 'PLAIN' && key.source === '<<')
        merged.push(...(tree.kind === 'list' ? tree.children.values() : [tree]))
      else own.set(name.spelling, tree)
    }
    for (const source of merged) {
      if (source.kind !== 'map') throw new YamlMistake(source.line, 'expected a mapping, or a list of them, after "<<"')
      for (const [name, tree] of source.children) if (!own.has(name)) own.set(name, tree)
    }
    return own
  }
}

export function treeOf(document: Document.Parsed, lineAt: LineAt, dialect: Dialect): Tree {
  const latest = new Map<string, ParsedNode>()
  const anchored = new Map<Alias, ParsedNode | undefined>()
  visit(document, {
    Alias: (_key, alias) => void anchored.set(alias, latest.get(alias.source)),
    Value(_key, node) {
      if (node.anchor) latest.set(node.anchor, node as ParsedNode)
    },
  })
  return new Expansion(anchored, lineAt, dialect).expand(document.contents, 1, 0)
}

/** Refuses what an editor may have slipped in. */
function asTyped({ source, type, value }: Scalar.Parsed, line: number): unknown {
  if (source.includes('\uFFFD')) throw new YamlMistake(line, 'expected text in UTF-8 or UTF-16; save the file as one')
  if (type === 'PLAIN' && /^[“”„‘’]/.test(source))
    throw new YamlMistake(line, 'expected straight quotes, but these are typographic ones')
  if (type === 'PLAIN' && /^[\s\u200B]|[\s\u200B]$/.test(source)) throw new YamlMistake(line, ODD_SPACE)
  return value
}

/** The configuration's file. */
export function readTree(source: string): Tree {
  const { document, lineAt } = parseYaml(source)
  if (!document) return { kind: 'map', line: 1, children: new Map() }
  return treeOf(document, lineAt, {
    values: new Allowance(100_000, '100,000 values once aliases are expanded'),
    characters: new Allowance(4 * 2 ** 20, '4 MiB once aliases are expanded'),
    valueOf: asTyped,
  })
}

/** Without `nulls`, a key whose value is null is left out. */
export function dataOf(tree: Tree, { nulls = true } = {}): unknown {
  if (tree.kind === 'scalar') return tree.value
  const entries = [...tree.children].map(([name, child]) => [name, dataOf(child, { nulls })] as const)
  if (tree.kind === 'list') return entries.map(([, value]) => value)
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && (nulls || value !== null)))
}

/** What is at a path, and the line of the nearest thing to it that the file has. */
export function locate(root: Tree, path: Path): { found?: Tree; line: number } {
  let found = root
  for (const step of path) {
    const child = found.kind === 'scalar' ? undefined : found.children.get(String(step))
    if (!child) return { line: found.line }
    found = child
  }
  return { found, line: found.line }
}
