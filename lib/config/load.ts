import { dirname, resolve } from 'node:path'
import { messageOf } from '../contract/index.ts'
import { readTextFile } from './files.ts'
import { followIntent } from './intent.ts'
import { IGNORED_KEYS } from './json-schema.ts'
import { describeIssues, wording } from './problems.ts'
import { schema, type Config } from './schema.ts'
import { YamlMistake } from './syntax.ts'
import { dataOf, readTree, type Tree } from './tree.ts'

/** A mistake in the configuration. Its message names the file, the line, the key and what was expected. */
export class ConfigError extends Error {}

function treeOf(source: string, file: string): Tree {
  try {
    return readTree(source)
  } catch (error) {
    throw error instanceof YamlMistake ? new ConfigError(`${file}:${error.line}: ${error.message}`) : error
  }
}

/** `file` is for messages, and is where relative paths start from. */
export function parseConfig(source: string, file: string): Config {
  const tree = treeOf(source, file)
  if (tree.kind === 'map') for (const key of tree.children.keys()) if (IGNORED_KEYS.test(key)) tree.children.delete(key)

  const reread = new Set<Tree>()
  for (;;) {
    const { data, error } = schema.safeParse(dataOf(tree), { error: wording })
    if (!error) return { ...data, baseDirectory: dirname(resolve(file)) }
    if (!followIntent(tree, error.issues, reread)) throw new ConfigError(describeIssues(error.issues, tree, file))
  }
}

export async function loadConfig(file: string): Promise<Config> {
  const source = await readTextFile(file).catch((cause: unknown) => {
    throw new ConfigError(`The configuration ${file} cannot be read: ${messageOf(cause)}`, { cause })
  })
  return parseConfig(source, file)
}
