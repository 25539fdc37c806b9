import { isPlainObject } from '../support/hash.ts'
import { didYouMean } from '../support/spelling.ts'
import type { JsonSchema } from './json-schema.ts'
import type { Path } from './tree.ts'

function formsOf(node: unknown): JsonSchema[] {
  if (!isPlainObject(node)) return []
  const { anyOf, oneOf } = node as JsonSchema
  return (anyOf ?? oneOf)?.flatMap(formsOf) ?? [node]
}

function formsAt(root: JsonSchema, path: Path): JsonSchema[] {
  return path.reduce(
    (forms, step) =>
      forms.flatMap(({ properties, additionalProperties, items }) =>
        formsOf(properties ? properties[String(step)] : (additionalProperties ?? items)),
      ),
    [root],
  )
}

const keysAt = (root: JsonSchema, path: Path): string[] => [
  ...new Set(formsAt(root, path).flatMap(({ properties = {} }) => Object.keys(properties))),
]

/** A key that is right, but indented one level too far or not far enough. */
function properPlace(root: JsonSchema, path: Path, key: string): Path | undefined {
  const places = [path.slice(0, -1), ...keysAt(root, path).map((name) => [...path, name])]
  const fitting = places.filter((place) => keysAt(root, place).includes(key))
  return fitting.length === 1 ? fitting[0] : undefined
}

/** What to do about a key that the mapping at `path` does not have. */
export function adviceFor(root: JsonSchema, path: Path, key: string): string {
  const known = keysAt(root, path)
  const place = properPlace(root, path, key)
  if (place) return `it belongs ${place.length > 0 ? `under ${place.join('.')}` : 'at the top level'}`
  return didYouMean(key, known)
}
