// Finds and parses the documents in files, folders and standard input.
import { createReadStream } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import type { Document, Scalar } from 'yaml'
import { Allowance, BeyondLimit, parseDocuments, YamlMistake, type LineAt } from '../config/syntax.ts'
import { treeOf, type Dialect, type Tree } from '../config/tree.ts'
import { messageOf } from '../contract/index.ts'
import { decodeText } from '../support/text.ts'

const STANDARD_INPUT = '-'
const MOST_BYTES = 16 * 2 ** 20

export interface Parsed {
  file: string
  content: Tree | YamlMistake
}

/** Kubernetes reads YAML 1.1, in which more words are booleans. */
function asKubernetesReads({ type, tag, source, value }: Scalar.Parsed): unknown {
  if (type !== 'PLAIN' || tag) return value
  if (/^([yY]|[yY]es|YES|[oO]n|ON)$/.test(source)) return true
  return /^([nN]|[nN]o|NO|[oO]ff|OFF)$/.test(source) ? false : value
}

/** In a folder it follows no link to another folder, and skips what is hidden. */
async function filesAt(path: string): Promise<string[]> {
  if (path === STANDARD_INPUT || !(await stat(path)).isDirectory()) return [path]
  const files: string[] = []
  for (const entry of (await readdir(path, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const isWanted = entry.isDirectory() ? entry.name !== 'node_modules' : /\.(ya?ml|json)$/i.test(entry.name)
    if (isWanted && !entry.name.startsWith('.')) files.push(...(await filesAt(join(path, entry.name))))
  }
  return files
}

/** Everything is read before anything is parsed, so that too much is refused at once. */
async function readAll(paths: string[]): Promise<Map<string, { file: string; text: string }>> {
  const texts = new Map<string, { file: string; text: string }>()
  let size = 0
  async function read(file: string): Promise<string> {
    const chunks: Buffer[] = []
    const stream: AsyncIterable<Buffer> = file === STANDARD_INPUT ? process.stdin : createReadStream(file)
    for await (const chunk of stream) {
      size += chunk.length
      if (size > MOST_BYTES) throw new Error('the input is larger than 16 MiB in all')
      chunks.push(chunk)
    }
    return decodeText(Buffer.concat(chunks))
  }
  for (const path of paths) {
    try {
      for (const file of await filesAt(path))
        if (!texts.has(resolve(file))) texts.set(resolve(file), { file, text: await read(file) })
    } catch (cause) {
      throw new Error(`${path} cannot be read: ${messageOf(cause)}`, { cause })
    }
  }
  return texts
}

function contentOf(document: Document.Parsed | YamlMistake, lineAt: LineAt, dialect: Dialect): Parsed['content'] {
  if (document instanceof YamlMistake) return document
  try {
    return { ...treeOf(document, lineAt, dialect), line: lineAt((document.contents ?? document).range[0]) }
  } catch (error) {
    if (error instanceof YamlMistake && !(error instanceof BeyondLimit)) return error
    throw error
  }
}

/** A mistake spoils only its own document. Passing a limit rejects. */
export async function readDocuments(paths: string[]): Promise<Parsed[]> {
  const tokens = new Allowance(5_000_000, '5,000,000 YAML tokens in all')
  const dialect: Dialect = {
    values: new Allowance(2_000_000, '2,000,000 keys and values in all, once aliases are expanded'),
    characters: new Allowance(2 * MOST_BYTES, '32 MiB in all, once aliases are expanded'),
    valueOf: asKubernetesReads,
    repeats: true,
  }
  return [...(await readAll(paths)).values()].flatMap(({ file, text }) => {
    try {
      const { documents, lineAt } = parseDocuments(text, { tokens })
      return documents.map((document) => ({ file, content: contentOf(document, lineAt, dialect) }))
    } catch (cause) {
      throw cause instanceof BeyondLimit ? new Error(`${file}:${cause.line}: ${cause.message}`, { cause }) : cause
    }
  })
}
