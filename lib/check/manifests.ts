// Picks the objects that the controllers read out of parsed documents.
import { distance } from 'fastest-levenshtein'
import type { z } from 'zod'
import { wording } from '../config/problems.ts'
import { YamlMistake } from '../config/syntax.ts'
import { dataOf, locate, type Tree } from '../config/tree.ts'
import { apiVersionOf, groupOf, refName, type Kind, type ObjectRef } from '../contract/index.ts'
import type { WrittenObject } from '../kube/overlay.ts'
import { oneLine } from '../support/text.ts'
import type { Parsed } from './files.ts'
import { fieldAt, fileProblem, placed, type Finding } from './findings.ts'
import { hasOneVersion, shapesFor } from './shapes.ts'

export interface Source {
  file: string
  tree: Tree
  manifest: WrittenObject
}

export interface Input {
  /** By `KIND/NAMESPACE/NAME`. */
  sources: Map<string, Source>
  findings: Finding[]
  /** Objects of kinds that no controller reads. */
  skipped: number
}

/** Where the Ingress was until Kubernetes 1.22. */
const FORMER_GROUP = 'extensions'

function textAt(tree: Tree, ...path: string[]): string | undefined {
  const { found } = locate(tree, path)
  return found?.kind === 'scalar' && found.value !== null ? found.spelling : undefined
}

function objectsIn(tree: Tree): Tree[] {
  const { found: items } = locate(tree, ['items'])
  const list = tree.kind === 'list' ? tree : textAt(tree, 'kind')?.endsWith('List') && items?.kind === 'list' && items
  return list ? [...list.children.values()].flatMap(objectsIn) : [tree]
}

function faultsIn(issue: z.core.$ZodIssue): { field: string; why: string }[] {
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({ field: fieldAt([...issue.path, key]), why: 'unknown field' }))
  return [{ field: fieldAt(issue.path), why: issue.message }]
}

export interface Destination {
  /** Those that the controllers read. */
  kinds: Kind[]
  /** Gatehouse's CRDs and classes. */
  installed: WrittenObject[]
  /** For the objects that name none. */
  namespace: string
}

export function manifestsIn(documents: Parsed[], { kinds, installed, namespace }: Destination): Input {
  const shapeOf = shapesFor(installed)
  const input: Input = { sources: new Map(), findings: [], skipped: 0 }

  function read(file: string, tree: Tree): void {
    const [apiVersion, written] = [textAt(tree, 'apiVersion'), textAt(tree, 'kind')]
    function refuse(field: string, why: string, object?: ObjectRef): void {
      const problem = fileProblem('InvalidManifest', undefined, oneLine(`${field}: ${why}`), { field })
      input.findings.push(placed({ ...problem, object }, { file, tree }))
    }
    // A folder may also hold values, a Chart.yaml or a configuration.
    if (!apiVersion || !written) {
      if ((apiVersion ?? written) && locate(tree, ['metadata']).found)
        refuse(written ? 'apiVersion' : 'kind', 'it is missing')
      return
    }
    const group = groupOf(apiVersion)
    const inGroup = kinds.filter((it) => [it.group, FORMER_GROUP].includes(group))
    // Some real kinds are two letters apart, such as TCPRoute and TLSRoute.
    const kind = inGroup.find((it) => distance(it.kind.toLowerCase(), written.toLowerCase()) <= 1)
    if (!kind) {
      input.skipped++
      return
    }

    const own = kind.namespaced ? textAt(tree, 'metadata', 'namespace') || namespace : undefined
    const name = textAt(tree, 'metadata', 'name') ?? textAt(tree, 'metadata', 'generateName')?.concat('xxxxx')
    const object = name ? { kind: kind.kind, namespace: own, name } : undefined
    if (written !== kind.kind) return refuse('kind', `did you mean ${kind.kind}?`, object)
    if (apiVersion !== apiVersionOf(kind) && (hasOneVersion(kind) || group !== kind.group))
      return refuse('apiVersion', `expected ${apiVersionOf(kind)}`, object)

    // An empty value is no value to the API server, and templates leave many.
    const given = dataOf(tree, { nulls: false }) as Partial<WrittenObject>
    const reading = shapeOf(kind).safeParse(
      { ...given, apiVersion, metadata: { name, ...given.metadata } },
      { error: wording },
    )
    if (!reading.success)
      return reading.error.issues.flatMap(faultsIn).forEach(({ field, why }) => refuse(field, why, object))

    const parsed = reading.data as WrittenObject
    const source = { file, tree, manifest: { ...parsed, metadata: { ...parsed.metadata, namespace: own } } }
    const id = refName({ ...source.manifest.metadata, kind: kind.kind })
    const earlier = input.sources.get(id)
    input.sources.set(id, source)
    if (!earlier) return
    const message = `It replaces the object of the same name at ${earlier.file}:${earlier.tree.line}`
    input.findings.push(placed({ ...fileProblem('DuplicateObject', undefined, message), object }, source))
  }

  for (const { file, content } of documents) {
    if (content instanceof YamlMistake)
      input.findings.push(
        placed(fileProblem('InvalidYaml', undefined, content.message), {
          file,
          tree: { kind: 'map', line: content.line, children: new Map() },
        }),
      )
    else for (const tree of objectsIn(content)) read(file, tree)
  }
  return input
}
