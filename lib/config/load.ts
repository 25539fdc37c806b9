import { closest, distance } from 'fastest-levenshtein'
import { createReadStream } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { isAlias, isMap, isScalar, isSeq, LineCounter, parseDocument, type Document, type Node } from 'yaml'
import { z } from 'zod'
import { messageOf } from '../contract/index.ts'
import { isPlainObject } from '../support/hash.ts'
import { decodeText } from '../support/text.ts'
import { schema, type Config } from './schema.ts'

const LARGEST_FILE = 1024 * 1024
const DEEPEST_NESTING = 64
const MOST_PROBLEMS = 20

type Path = PropertyKey[]

/** A mistake in the configuration. Its message names the file, the line, the key and what was expected. */
export class ConfigError extends Error {}

function child(document: Document, parent: unknown, step: PropertyKey): { key?: Node; value?: Node } | undefined {
  const node = isAlias(parent) ? parent.resolve(document) : parent
  if (isSeq(node)) return { value: node.items[Number(step)] as Node | undefined }
  if (!isMap(node)) return undefined
  const keyOf = (key: unknown) => (isScalar(key) ? key.source : undefined)
  const own = node.items.find(({ key }) => keyOf(key) === String(step))
  if (own) return { key: own.key as Node, value: own.value as Node | undefined }
  const merged = node.items
    .filter(({ key }) => keyOf(key) === '<<')
    .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
  return merged.map((source) => child(document, source, step)).find((found) => found)
}

/** The value at a path, and the offset of the nearest thing to it that the file has. */
function locate(document: Document, path: Path): { value?: Node; offset: number } {
  let value: Node | undefined = document.contents ?? undefined
  let offset = 0
  for (const step of path) {
    const found = child(document, value, step)
    value = found?.value
    offset = (found?.key ?? value)?.range?.[0] ?? offset
  }
  return { value: isAlias(value) ? value.resolve(document) : value, offset }
}

/** Gives a value the meaning that its author had in mind: `0123` where text belongs is text, and `name:` is a section. */
function reinterpret(document: Document, data: unknown, issue: z.core.$ZodIssue): boolean {
  const { value } = locate(document, issue.path)
  const parent = issue.path.slice(0, -1).reduce((node, step) => (node as Record<PropertyKey, unknown>)[step], data)
  const field = issue.path.at(-1)
  if (!isScalar(value) || typeof value.value === 'string' || field === undefined) return false
  const expected =
    issue.code === 'invalid_type' ? issue.expected : issue.code === 'invalid_union' ? 'string' : undefined
  const meant =
    value.value === null ? (expected === 'object' ? {} : undefined) : expected === 'string' ? value.source : undefined
  const holder = parent as Record<PropertyKey, unknown>
  if (meant === undefined || typeof holder[field] === 'string') return false
  holder[field] = meant
  return true
}

function knownKeys(path: Path): string[] {
  let node: unknown = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' })
  const field = (of: unknown, name: PropertyKey) => (isPlainObject(of) ? of[String(name)] : undefined)
  for (const step of path)
    node = field(field(node, 'properties'), step) ?? field(node, 'additionalProperties') ?? field(node, 'items')
  return Object.keys(field(node, 'properties') ?? {})
}

function unknownKey(path: Path, key: string): string {
  const known = knownKeys(path)
  if (known.length === 0) return 'unknown key'
  const near = known.find((name) => name.toLowerCase() === key.toLowerCase()) ?? closest(key, known)
  const likely = distance(key.toLowerCase(), near.toLowerCase()) <= Math.max(2, key.length / 3)
  return likely ? `unknown key; did you mean "${near}"?` : `unknown key; expected one of ${known.join(', ')}`
}

function problemsOf(issue: z.core.$ZodIssue): { path: Path; message: string }[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys
      .slice(0, MOST_PROBLEMS)
      .map((key) => ({ path: [...issue.path, key], message: unknownKey(issue.path, key.slice(0, 100)) }))
  }
  const message = (issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined) ?? issue.message
  return [
    {
      path: issue.path,
      message: message.replace(/^Invalid (input|option): /, '').replace('received undefined', 'but it is missing'),
    },
  ]
}

function depthOf(source: string): number {
  let depth = 0
  let deepest = 0
  for (const [bracket] of source.matchAll(/[[\]{}]/g)) {
    depth = '[{'.includes(bracket) ? depth + 1 : Math.max(0, depth - 1)
    deepest = Math.max(deepest, depth)
  }
  return deepest
}

export function parseConfig(source: string, file: string): Config {
  if (depthOf(source) > DEEPEST_NESTING)
    throw new ConfigError(`${file}: nested more than ${DEEPEST_NESTING} levels deep`)
  const lineCounter = new LineCounter()
  // Pretty errors quote the source, which may hold a secret.
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' })
  const at = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`
  const [syntax] = document.errors
  if (syntax) throw new ConfigError(`${at(syntax.pos[0])}: not valid YAML: ${syntax.message}`)

  let data: unknown
  try {
    data = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 1000 }) ?? {}))
  } catch (error) {
    throw new ConfigError(`${file}: not valid YAML: ${messageOf(error).split('\n', 1).join()}`)
  }
  // Keys that start with "x-" are a place for anchors.
  if (isPlainObject(data))
    data = Object.fromEntries(Object.entries(data).filter(([key]) => !/^(x-|\$schema$)/.test(key)))

  let result = schema.safeParse(data)
  while (result.error?.issues.filter((issue) => reinterpret(document, data, issue)).length)
    result = schema.safeParse(data)
  if (result.success) return { ...result.data, baseDirectory: dirname(resolve(file)) }
  const problems = result.error.issues.slice(0, MOST_PROBLEMS).flatMap(problemsOf)
  const lines = problems.map(
    ({ path, message }) => `${at(locate(document, path).offset)}: ${path.join('.') || 'the file'}: ${message}`,
  )
  throw new ConfigError(lines.join('\n'))
}

export async function loadConfig(file: string): Promise<Config> {
  const chunks: Buffer[] = []
  try {
    for await (const chunk of createReadStream(file, { end: LARGEST_FILE })) chunks.push(chunk as Buffer)
  } catch (error) {
    throw new ConfigError(`The configuration cannot be read: ${messageOf(error)}`)
  }
  const bytes = Buffer.concat(chunks)
  if (bytes.length > LARGEST_FILE) throw new ConfigError(`${file}: larger than 1 MiB`)
  return parseConfig(decodeText(bytes), file)
}
